gputally_library(planning USES core)
