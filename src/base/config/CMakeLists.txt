gputally_library(config USES core)
