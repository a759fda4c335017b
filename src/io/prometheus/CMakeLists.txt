find_package(FastFloat REQUIRED)
find_package(simdjson REQUIRED)
find_package(ZLIB REQUIRED)
find_path(PROTOZERO protozero/pbf_reader.hpp REQUIRED)
find_library(ISAL isal REQUIRED)
# Each shared library costs time at every start, so those that come as archives are linked in.
find_library(RE2 NAMES libre2.a re2 REQUIRED)
find_library(SNAPPY NAMES libsnappy.a snappy REQUIRED)

gputally_library(prometheus USES core http
                 LINKS FastFloat::fast_float simdjson::simdjson ZLIB::ZLIB ${ISAL} ${RE2} ${SNAPPY})
