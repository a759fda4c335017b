find_package(nlohmann_json REQUIRED)

gputally_library(loadtest_views USES core render loadtest queries LINKS nlohmann_json::nlohmann_json)
gputally_embed(loadtest_views)
