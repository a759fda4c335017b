find_package(yaml-cpp REQUIRED)

gputally_library(config USES core LINKS yaml-cpp)
