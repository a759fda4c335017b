gputally_library(trace_input
  USES core traces)
