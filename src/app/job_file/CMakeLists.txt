gputally_library(job_file USES core config tables planning)
