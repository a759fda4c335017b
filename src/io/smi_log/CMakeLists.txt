gputally_library(smi_log USES core tables prometheus)
