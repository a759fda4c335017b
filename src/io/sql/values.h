#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/core/error.h"

// What goes into a statement, and what comes out. Text is any bytes, and sorts by them.
namespace gputally::sql {

struct Blob {
  std::string_view bytes;
};

using Value = std::variant<std::int64_t, std::string_view, Blob>;
using Values = std::initializer_list<Value>;

// The same, holding their own bytes.
struct KeptBlob {
  std::string bytes;
  auto operator<=>(const KeptBlob&) const = default;
};
using KeptValue = std::variant<std::int64_t, std::string, KeptBlob>;
using Tuple = std::vector<KeptValue>;
// The values for many runs of one statement, with the same types in each.
using Batch = std::vector<Tuple>;

inline Value view_of(const KeptValue& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) return *number;
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  return Blob{std::get<KeptBlob>(value).bytes};
}

// Of a value that is no number.
inline std::string_view bytes_of(const Value& value) {
  const auto* blob = std::get_if<Blob>(&value);
  return blob != nullptr ? blob->bytes : std::get<std::string_view>(value);
}

class Row {
 public:
  Row() = default;
  Row(const Row&) = delete;
  Row& operator=(const Row&) = delete;
  virtual ~Row() = default;

  [[nodiscard]] virtual bool is_null(int column) const = 0;
  [[nodiscard]] virtual std::int64_t integer(int column) const = 0;
  // Text or a blob, valid until the next row.
  [[nodiscard]] virtual std::string_view bytes(int column) const = 0;
  [[nodiscard]] std::string text(int column) const { return std::string(bytes(column)); }
};

// Is given a row, and the index in the batch of the values that found it.
using RowSink = std::function<Result<void>(std::size_t index, const Row& row)>;

// Decides how many rows are fetched at a time: those of up to a few kilobytes are small.
enum class RowSize : std::uint8_t { small, large };

}  // namespace gputally::sql
