# Beast is only headers.
find_path(BEAST boost/beast/http.hpp REQUIRED)

gputally_library(listener USES core)
