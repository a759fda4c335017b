gputally_library(http USES core)
