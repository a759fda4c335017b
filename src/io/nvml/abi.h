#pragma once

#include <array>
#include <cstdint>

// The part of NVML's interface that we call. tests/support/nvml_layout.h compares it with
// NVIDIA's nvml.h. Nothing in this folder has been run against a real driver: see docs/agent.md.
namespace gputally::nvml::abi {

using Code = int;
using Device = struct OpaqueDevice*;
using Sample = struct OpaqueSample*;

inline constexpr Code kSuccess = 0;
inline constexpr Code kNotSupported = 3;
inline constexpr Code kNoPermission = 4;
inline constexpr Code kNotFound = 6;
inline constexpr Code kInsufficientSize = 7;
inline constexpr Code kDriverNotLoaded = 9;
inline constexpr Code kFunctionNotFound = 13;
inline constexpr Code kGpuIsLost = 15;
inline constexpr Code kResetRequired = 16;
inline constexpr Code kBlockedBySystem = 17;
inline constexpr Code kLibraryMismatch = 18;
inline constexpr Code kStructMismatch = 25;

inline constexpr std::uint64_t kNotAvailable = ~std::uint64_t{0};
inline constexpr unsigned kTextBytes = 96;

struct MemoryV1 {
  std::uint64_t total, free, used;
};

struct MemoryV2 {
  unsigned version = 0x02000028;
  std::uint64_t total, reserved, free, used;
};

struct Utilization {
  unsigned gpu, memory;
};

struct ProcessV1 {
  unsigned pid;
  std::uint64_t memory;
};

struct ProcessV2 {
  unsigned pid;
  std::uint64_t memory;
  unsigned gpu_instance, compute_instance;
};

struct ProcessSample {
  unsigned pid;
  std::uint64_t microseconds;
  unsigned sm, memory, encoder, decoder;
};

struct GpmSupport {
  unsigned version = 1;
  unsigned supported;
};

inline constexpr unsigned kGpmAnyEngine = 1;
inline constexpr unsigned kGpmSm = 2;
inline constexpr unsigned kGpmTensor = 5;
inline constexpr unsigned kGpmBandwidth = 10;

struct GpmMetric {
  unsigned id;
  Code code;
  double value;
  std::array<char*, 3> names;
};

struct GpmQuery {
  unsigned version = 1;
  unsigned count;
  Sample first, second;
  // NVIDIA lengthens this array without changing the version, so it has room to spare.
  std::array<GpmMetric, 2048> metrics;
};

}  // namespace gputally::nvml::abi
