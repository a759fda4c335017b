gputally_library(prometheus USES core http)
