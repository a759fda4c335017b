gputally_library(audit USES core kube records)
