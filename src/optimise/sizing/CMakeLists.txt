find_package(simdjson REQUIRED)

gputally_library(sizing USES core LINKS simdjson::simdjson)
