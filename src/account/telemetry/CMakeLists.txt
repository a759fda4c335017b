gputally_library(telemetry USES core prometheus records)
