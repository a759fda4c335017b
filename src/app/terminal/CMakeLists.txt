find_package(CLI11 REQUIRED)

gputally_library(terminal USES core render LINKS CLI11::CLI11)
gputally_embed(terminal)
set_source_files_properties(flags.cpp PROPERTIES
  COMPILE_DEFINITIONS GPUTALLY_VERSION="${PROJECT_VERSION}")
