gputally_library(trace_input USES core prometheus sql traces ledger)
