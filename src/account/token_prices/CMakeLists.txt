find_package(nlohmann_json REQUIRED)

gputally_library(token_prices USES core config records billing
                 LINKS nlohmann_json::nlohmann_json ${RE2})
