cmake_minimum_required(VERSION 3.25)
project(gputally VERSION 0.1.0 LANGUAGES CXX)

option(GPUTALLY_TESTS "Build the unit tests" ON)

include(cmake/toolchain.cmake)
include(cmake/library.cmake)

# A folder may use only the folders above it: gputally_library refuses any other.
add_subdirectory(src/base/core)
add_subdirectory(src/base/config)
add_subdirectory(src/base/render)
add_subdirectory(src/io/http)
add_subdirectory(src/io/sql)
add_subdirectory(src/io/prometheus)
add_subdirectory(src/account/records)
add_subdirectory(src/account/telemetry)
add_subdirectory(src/account/attribution)
add_subdirectory(src/account/ledger)
add_subdirectory(src/account/billing)
add_subdirectory(src/app/demo)
add_subdirectory(src/app/queries)
add_subdirectory(src/app/cli)
