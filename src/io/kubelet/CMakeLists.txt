find_path(PROTOZERO protozero/pbf_reader.hpp REQUIRED)
find_library(NGHTTP2 NAMES libnghttp2.a nghttp2 REQUIRED)

gputally_library(kubelet USES core LINKS ${NGHTTP2})
