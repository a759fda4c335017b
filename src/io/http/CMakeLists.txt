# Only the headers: curl_library.cpp loads libcurl when it is first needed.
find_package(CURL REQUIRED)

gputally_library(http USES core LINKS ${CMAKE_DL_LIBS})
target_include_directories(gputally_http SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
