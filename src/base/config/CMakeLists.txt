find_package(yaml-cpp REQUIRED)

gputally_library(config USES core LINKS yaml-cpp)

if(TARGET config_test)
  target_compile_definitions(config_test PRIVATE GPUTALLY_ROOT="${PROJECT_SOURCE_DIR}")
endif()
