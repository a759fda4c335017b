# Beast and Asio are only headers.
find_path(BEAST boost/beast/http.hpp REQUIRED)
find_package(simdjson REQUIRED)
# Shared although it costs time at every start, so that the system's security updates reach it.
find_package(OpenSSL REQUIRED)

gputally_library(openai USES core http LINKS OpenSSL::SSL simdjson::simdjson)
