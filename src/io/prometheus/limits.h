#pragma once

#include <cstddef>

namespace gputally::prometheus {

// All are far above real use. docs/sources.md lists them.

inline constexpr std::size_t kMebibyte = std::size_t{1} << 20U;

// Kubernetes allows 256 KiB of annotations, which kube-state-metrics can put on one line.
inline constexpr std::size_t kMaxLineBytes = kMebibyte;
inline constexpr std::size_t kMaxLabels = 1024;
inline constexpr std::size_t kMaxSeries = 2'000'000;

inline constexpr std::size_t kMaxJsonDepth = 32;
inline constexpr std::size_t kMaxJsonBytes = 1024 * kMebibyte;

// A server's frames are about 1 MiB.
inline constexpr std::size_t kMaxFrameBytes = 64 * kMebibyte;
inline constexpr std::size_t kMaxStreamBytes = 4096 * kMebibyte;

}  // namespace gputally::prometheus
