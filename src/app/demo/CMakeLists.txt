gputally_library(demo USES core prometheus)
