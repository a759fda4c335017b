gputally_library(render USES core)
