find_package(nlohmann_json REQUIRED)

gputally_library(adapter_views USES core render adapters queries LINKS nlohmann_json::nlohmann_json)
