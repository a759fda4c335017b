find_package(simdjson REQUIRED)

gputally_library(sizing USES core LINKS simdjson::simdjson)

if(TARGET sizing_test)
  target_compile_definitions(sizing_test PRIVATE GPUTALLY_ROOT="${PROJECT_SOURCE_DIR}")
endif()
