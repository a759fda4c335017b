gputally_library(records USES core)
