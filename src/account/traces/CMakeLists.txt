find_package(Boost 1.81 REQUIRED)

gputally_library(traces USES core tables otlp records LINKS Boost::headers)
