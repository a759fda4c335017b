find_package(CLI11 REQUIRED)

gputally_library(cli USES core config render prometheus sql ledger billing demo queries LINKS CLI11::CLI11)
set_source_files_properties(flags.cpp PROPERTIES
  COMPILE_DEFINITIONS GPUTALLY_VERSION="${PROJECT_VERSION}")

add_executable(gputally main.cpp)
target_link_libraries(gputally PRIVATE gputally_cli)
install(TARGETS gputally)
