gputally_library(billing USES core config records)
