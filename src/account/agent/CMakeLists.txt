gputally_library(agent USES core nvml kubelet listener)
