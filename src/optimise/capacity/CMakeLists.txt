gputally_library(capacity USES core config records billing waste)
