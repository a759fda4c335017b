find_package(nlohmann_json REQUIRED)
find_library(RE2 NAMES libre2.a re2 REQUIRED)

# OpenBLAS is not linked: blas.cpp loads it when it is first needed.
gputally_library(adapters USES core render http kube openai tensors sizing
                 LINKS nlohmann_json::nlohmann_json ${RE2} ${CMAKE_DL_LIBS})
target_compile_options(gputally_adapters PRIVATE -fopenmp-simd)
