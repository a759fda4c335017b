#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// The three types that weights are computed in, as little-endian bytes.
namespace gputally::tensors {

enum class FloatType : std::uint8_t { bf16, f16, f32 };

// By safetensors' names: BF16, F16 and F32.
std::optional<FloatType> float_type(std::string_view name);
std::string_view name_of(FloatType type);

constexpr std::size_t size_of(FloatType type) {
  return type == FloatType::f32 ? 4 : 2;
}

// Fills `values` from as many stored ones. The bytes need no alignment.
void widen(FloatType type, const char* bytes, std::span<float> values);

// Rounds to the nearest, and ties to even.
std::string narrowed(FloatType type, std::span<const float> values);

}  // namespace gputally::tensors
