find_package(simdjson REQUIRED)

gputally_library(opencost USES core tables http LINKS simdjson::simdjson)
