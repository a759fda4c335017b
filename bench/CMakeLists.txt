# Only the benchmarks ask for this.
add_executable(bench_fleet EXCLUDE_FROM_ALL fleet.cpp)
target_link_libraries(bench_fleet PRIVATE gputally_queries)
