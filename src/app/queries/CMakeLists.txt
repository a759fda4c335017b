find_package(nlohmann_json REQUIRED)

gputally_library(queries
  USES core render prometheus records telemetry attribution billing demo
  LINKS nlohmann_json::nlohmann_json)
gputally_embed(queries)
