gputally_library(attribution USES core records telemetry)
