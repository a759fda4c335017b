find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
find_library(XXHASH NAMES libxxhash.a xxhash REQUIRED)

gputally_library(tensors USES core LINKS nlohmann_json::nlohmann_json simdjson::simdjson ${XXHASH})
# Honours `#pragma omp simd`, and needs no OpenMP library.
target_compile_options(gputally_tensors PRIVATE -fopenmp-simd)
