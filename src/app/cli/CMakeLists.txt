gputally_library(cli USES core)
