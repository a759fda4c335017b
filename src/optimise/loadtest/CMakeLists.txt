find_package(nlohmann_json REQUIRED)
find_library(RE2 NAMES libre2.a re2 REQUIRED)

gputally_library(loadtest USES core render tables http prometheus kube openai
                 LINKS nlohmann_json::nlohmann_json ${RE2})
