gputally_library(traces USES core records)
