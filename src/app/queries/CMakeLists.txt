find_package(nlohmann_json REQUIRED)

gputally_library(queries
  USES core render http prometheus smi_log sql records telemetry attribution ledger billing demo
  LINKS nlohmann_json::nlohmann_json)
gputally_embed(queries)
