gputally_library(plan USES core config render tables kube records planning job_file queries)
gputally_embed(plan)
