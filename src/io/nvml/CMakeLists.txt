# The driver's library is loaded at run time. pugixml is linked in, to save a shared library.
find_library(PUGIXML NAMES libpugixml.a pugixml REQUIRED)

gputally_library(nvml USES core LINKS ${PUGIXML} ${CMAKE_DL_LIBS})
