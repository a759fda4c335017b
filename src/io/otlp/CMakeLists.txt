find_path(PROTOZERO protozero/pbf_reader.hpp REQUIRED)

gputally_library(otlp USES core)
