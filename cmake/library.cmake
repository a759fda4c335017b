if(GPUTALLY_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
endif()

# Makes the current folder the library gputally_NAME, and its *_test.cpp files the test NAME_test.
#
#   USES       earlier folders that it may call
#   LINKS      outside libraries
#   TEST_USES  earlier folders that only its tests call
#   TEST_LINKS outside libraries that only its tests call
function(gputally_library name)
  cmake_parse_arguments(ARG "" "" "USES;LINKS;TEST_USES;TEST_LINKS" ${ARGN})
  foreach(used IN LISTS ARG_USES ARG_TEST_USES)
    if(NOT TARGET gputally_${used})
      message(FATAL_ERROR "${name} uses ${used}, which is not above it in CMakeLists.txt")
    endif()
  endforeach()
  list(TRANSFORM ARG_USES PREPEND gputally_)
  list(TRANSFORM ARG_TEST_USES PREPEND gputally_)

  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
  list(FILTER sources EXCLUDE REGEX "(_test|/main)\\.cpp$")

  if(sources)
    add_library(gputally_${name} STATIC ${sources})
    target_include_directories(gputally_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(gputally_${name} PUBLIC ${ARG_USES} ${ARG_LINKS})
  else()
    add_library(gputally_${name} INTERFACE)
    target_include_directories(gputally_${name} INTERFACE ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(gputally_${name} INTERFACE ${ARG_USES} ${ARG_LINKS})
  endif()

  if(GPUTALLY_TESTS AND tests)
    add_executable(${name}_test ${tests})
    set_target_properties(${name}_test PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    # Optimising GoogleTest's macros triples the time to compile a test and gains nothing.
    target_compile_options(${name}_test PRIVATE -O0)
    target_link_libraries(${name}_test PRIVATE gputally_${name} ${ARG_TEST_USES} ${ARG_TEST_LINKS}
                          GTest::gmock GTest::gtest_main)
    add_test(NAME ${name} COMMAND ${name}_test)
  endif()
endfunction()
