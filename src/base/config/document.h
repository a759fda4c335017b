#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/error.h"

namespace gputally::config {

// Far above any real config. Aliases count as what they stand for.
inline constexpr std::size_t kMostBytes = std::size_t{1} << 20;
inline constexpr std::size_t kMostValues = 100'000;
inline constexpr std::size_t kMostDepth = 16;

// A YAML value that knows where it was written. Scalars stay text, so 4.10 and "no" stay as typed.
struct Value {
  enum class Shape : std::uint8_t { nothing, text, list, map };

  Shape shape = Shape::nothing;
  std::string text;
  std::vector<Value> items;  // Of a list or map, in order.
  std::string key;           // Within a map.
  std::string_view file;
  int line = 1;  // Within a map, that of the key.

  [[nodiscard]] std::string place() const;
  // Bad input at this place.
  [[nodiscard]] std::unexpected<Error> refuse(std::string_view cause, std::string hint) const;
};

// A config's bytes, up to one past the most that read_document takes.
Result<std::string> read_file(const std::string& path);

// For documents that are data, and so may be larger than a config.
struct Limits {
  std::size_t bytes = kMostBytes;  // In whole MiB.
  std::size_t values = kMostValues;
  std::string_view kind = "a config";
  std::string_view hint = "Shorten the file: a glob or a label can stand for many rules.";
};

// The values refer to `file`, which must outlive them.
Result<Value> read_document(std::string_view text, std::string_view file,
                            const Limits& limits = {});

// In quotes, shortened and safe to print.
std::string quote(std::string_view text);

}  // namespace gputally::config
