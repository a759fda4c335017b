find_package(ZLIB REQUIRED)

gputally_library(demo USES core prometheus LINKS ZLIB::ZLIB TEST_USES config)
