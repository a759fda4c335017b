find_package(nlohmann_json REQUIRED)

gputally_library(outcome_report
  USES core config render http sql prometheus opencost traces billing token_prices outcomes trace_input queries
  LINKS nlohmann_json::nlohmann_json)
gputally_embed(outcome_report)
