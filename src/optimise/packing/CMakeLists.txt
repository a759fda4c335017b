# Only the headers: pattern_lp.cpp loads CBC's linear solver when it is first needed.
find_path(CLP_INCLUDE_DIR Clp_C_Interface.h PATH_SUFFIXES coin coin-or REQUIRED)
find_package(fmt REQUIRED)

gputally_library(packing USES core LINKS fmt::fmt ${CMAKE_DL_LIBS})
target_include_directories(gputally_packing SYSTEM PRIVATE ${CLP_INCLUDE_DIR})
