find_package(nlohmann_json REQUIRED)

gputally_library(memo USES core config render billing waste planning capacity queries plan
  LINKS nlohmann_json::nlohmann_json)
gputally_embed(memo)
