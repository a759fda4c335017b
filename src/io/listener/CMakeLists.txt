# Beast is only headers.
find_path(BEAST boost/beast/http.hpp REQUIRED)
# Only tls.cpp calls it, so a program without TLS does not load it.
find_package(OpenSSL REQUIRED)

gputally_library(listener USES core tables LINKS OpenSSL::SSL)
