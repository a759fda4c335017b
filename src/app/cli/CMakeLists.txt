gputally_library(cli USES core config render prometheus sql ledger billing kube audit packing demo trace_input queries plan month_end loadtest_views adapter_views outcome_report memo terminal)
