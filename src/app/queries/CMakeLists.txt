gputally_library(queries USES core render billing)
