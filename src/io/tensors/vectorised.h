#pragma once

// Compiles a function twice, and picks the wider form when the program starts.
#ifdef __x86_64__
#define GPUTALLY_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define GPUTALLY_VECTORISED
#endif
