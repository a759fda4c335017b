#include "io/sql/postgres_statement.h"

#include <fmt/core.h>

namespace gputally::sql::postgres {
namespace {

enum Type : std::uint16_t { kBytea = 17, kBigint = 20, kByteaArray = 1001, kBigintArray = 1016 };

constexpr std::size_t kMostTuples = 4096;
constexpr std::size_t kMostBytes = std::size_t{4} << 20U;

// The most significant byte comes first.
void append_integer(std::string& bytes, std::uint64_t number, unsigned size) {
  for (unsigned byte = size; byte-- > 0;) {
    bytes.push_back(static_cast<char>(number >> (8 * byte)));
  }
}

bool is_number(const Value& value) {
  return std::holds_alternative<std::int64_t>(value);
}

std::size_t size_of(const Value& value) {
  return is_number(value) ? sizeof(std::int64_t) : bytes_of(value).size();
}

void append_value(std::string& bytes, const Value& value) {
  if (is_number(value)) {
    append_integer(bytes, std::get<std::int64_t>(value), sizeof(std::int64_t));
  } else {
    bytes += bytes_of(value);
  }
}

// Turns each ? and ?N into `prefix` and its number. Our SQL has no question mark in a literal.
std::string numbered(std::string_view sql, std::string_view prefix) {
  std::string result;
  int count = 0;
  for (std::size_t i = 0; i < sql.size(); ++i) {
    if (sql[i] != '?') {
      result += sql[i];
      continue;
    }
    result += prefix;
    const bool has_number = sql.find_first_of("123456789", i) == i + 1;
    if (!has_number) result += std::to_string(++count);
  }
  return result;
}

Statement with_arrays(std::string sql, std::span<const Tuple> tuples) {
  Statement statement{.sql = std::move(sql)};
  for (std::size_t column = 0; column < tuples.front().size(); ++column) {
    const bool numbers = is_number(view_of(tuples.front()[column]));
    statement.types.push_back(numbers ? kBigintArray : kByteaArray);
    std::string& array = statement.values.emplace_back();
    append_integer(array, 1, 4);  // Its dimensions,
    append_integer(array, 0, 4);  // and whether it has a NULL.
    append_integer(array, numbers ? kBigint : kBytea, 4);
    append_integer(array, tuples.size(), 4);
    append_integer(array, 1, 4);  // The index of its first element.
    for (const Tuple& tuple : tuples) {
      const Value value = view_of(tuple[column]);
      append_integer(array, size_of(value), 4);
      append_value(array, value);
    }
  }
  return statement;
}

// As in "$1, $2, $3".
std::string list_of(std::string_view prefix, std::size_t count) {
  std::string list;
  for (std::size_t number = 1; number <= count; ++number) {
    list += fmt::format("{}{}{}", number > 1 ? ", " : "", prefix, number);
  }
  return list;
}

}  // namespace

Statement statement_of(std::string_view sql, std::span<const Value> values) {
  Statement statement{.sql = numbered(sql, "$")};
  for (const Value& value : values) {
    statement.types.push_back(is_number(value) ? kBigint : kBytea);
    append_value(statement.values.emplace_back(), value);
  }
  return statement;
}

Statement query_of_each(std::string_view sql, std::span<const Tuple> tuples) {
  const std::size_t width = tuples.front().size();
  // OFFSET keeps it one look-up for each tuple, where a join might read the whole table.
  return with_arrays(
      fmt::format("SELECT found.*, given.ordinal FROM unnest({}) WITH ORDINALITY "
                  "AS given({}, ordinal), LATERAL ({} OFFSET 0) AS found",
                  list_of("$", width), list_of("value", width), numbered(sql, "given.value")),
      tuples);
}

Statement insert_of_each(std::string_view sql, std::span<const Tuple> tuples) {
  constexpr std::string_view kValues = "VALUES ";
  std::string insert = numbered(sql, "$");
  insert.replace(insert.find(kValues), kValues.size(), "SELECT * FROM unnest");
  return with_arrays(std::move(insert), tuples);
}

std::vector<std::span<const Tuple>> parts_of(const Batch& batch) {
  std::vector<std::span<const Tuple>> parts;
  std::size_t start = 0;
  std::size_t bytes = 0;
  for (std::size_t end = 1; end <= batch.size(); ++end) {
    for (const KeptValue& value : batch[end - 1]) {
      bytes += size_of(view_of(value));
    }
    if (end < batch.size() && end - start < kMostTuples && bytes < kMostBytes) continue;
    parts.push_back(std::span(batch).subspan(start, end - start));
    start = end;
    bytes = 0;
  }
  return parts;
}

std::int64_t integer_in(std::string_view bytes) {
  constexpr unsigned char kSignBit = 0x80;
  const bool negative = !bytes.empty() && static_cast<unsigned char>(bytes.front()) >= kSignBit;
  std::uint64_t number = negative ? ~std::uint64_t{0} : 0;
  for (const char byte : bytes) {
    number = (number << 8U) | static_cast<unsigned char>(byte);
  }
  return static_cast<std::int64_t>(number);
}

}  // namespace gputally::sql::postgres
