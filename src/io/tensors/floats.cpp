#include "io/tensors/floats.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "io/tensors/vectorised.h"

namespace gputally::tensors {
namespace {

static_assert(std::endian::native == std::endian::little);

using StoredHalf [[gnu::aligned(1), gnu::may_alias]] = std::uint16_t;

constexpr std::uint32_t kInfinity = 0x7f800000;
constexpr std::uint32_t kHalfInfinity = 0x7c00;
constexpr std::uint32_t kHalfSign = 0x8000;
// An f16 has 13 bits of fraction fewer than an f32, and an exponent that is biased by 112 less.
constexpr unsigned kHalfShift = 13;

GPUTALLY_VECTORISED void widen_bf16(const StoredHalf* stored, float* values, std::size_t count) {
#pragma omp simd
  for (std::size_t index = 0; index < count; ++index) {
    values[index] = std::bit_cast<float>(std::uint32_t{stored[index]} << 16U);
  }
}

GPUTALLY_VECTORISED void widen_f16(const StoredHalf* stored, float* values, std::size_t count) {
#pragma omp simd
  for (std::size_t index = 0; index < count; ++index) {
    const std::uint32_t half = stored[index];
    const std::uint32_t size = half & ~kHalfSign;
    // Multiplying moves the exponent, and is right for subnormal numbers too.
    const auto scaled =
        std::bit_cast<std::uint32_t>(std::bit_cast<float>(size << kHalfShift) * 0x1p112F);
    const std::uint32_t special = size >= kHalfInfinity ? kInfinity : 0;
    values[index] = std::bit_cast<float>(scaled | special | (half & kHalfSign) << 16U);
  }
}

std::uint32_t shifted_to_even(std::uint32_t bits, unsigned shift) {
  return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1U)) >> shift;
}

std::uint32_t to_bf16(float value) {
  constexpr std::uint32_t kNan = 0x7fc0;
  return std::isnan(value) ? kNan : shifted_to_even(std::bit_cast<std::uint32_t>(value), 16);
}

std::uint32_t to_f16(float value) {
  constexpr std::uint32_t kNan = 0x7e00;
  constexpr float kOverflow = 65520;
  if (std::isnan(value)) return kNan;
  const std::uint32_t sign = std::signbit(value) ? kHalfSign : 0;
  const float size = std::abs(value);
  if (size >= kOverflow) return sign | kHalfInfinity;
  if (size < 0x1p-14F) return sign | static_cast<std::uint32_t>(std::nearbyint(size * 0x1p24F));
  return sign | shifted_to_even(std::bit_cast<std::uint32_t>(size * 0x1p-112F), kHalfShift);
}

}  // namespace

std::optional<FloatType> float_type(std::string_view name) {
  for (const FloatType type : {FloatType::bf16, FloatType::f16, FloatType::f32}) {
    if (name == name_of(type)) return type;
  }
  return std::nullopt;
}

std::string_view name_of(FloatType type) {
  if (type == FloatType::bf16) return "BF16";
  return type == FloatType::f16 ? "F16" : "F32";
}

void widen(FloatType type, const char* bytes, std::span<float> values) {
  if (values.empty()) return;
  const auto* halves = reinterpret_cast<const StoredHalf*>(bytes);
  if (type == FloatType::bf16) {
    widen_bf16(halves, values.data(), values.size());
  } else if (type == FloatType::f16) {
    widen_f16(halves, values.data(), values.size());
  } else {
    std::memcpy(values.data(), bytes, values.size_bytes());
  }
}

std::string narrowed(FloatType type, std::span<const float> values) {
  if (type == FloatType::f32) {
    return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
  }
  std::string bytes(values.size() * size_of(type), '\0');
  auto* halves = reinterpret_cast<StoredHalf*>(bytes.data());
  for (const float value : values) {
    *halves++ =
        static_cast<std::uint16_t>(type == FloatType::bf16 ? to_bf16(value) : to_f16(value));
  }
  return bytes;
}

}  // namespace gputally::tensors
