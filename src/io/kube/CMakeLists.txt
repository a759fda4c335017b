find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)

gputally_library(kube USES core http LINKS nlohmann_json::nlohmann_json yaml-cpp)
