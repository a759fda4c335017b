#include <algorithm>
#include <cmath>

#include "base/core/text.h"
#include "base/tables/table.h"
#include "optimise/loadtest/mix.h"

namespace gputally::loadtest {
namespace {

enum Column : std::uint8_t { kTime, kInput, kOutput };

struct Row {
  double time = 0;
  Size size;
};

// A date and time, or a number of seconds from any origin.
Result<double> time_of(const tables::Row& row) {
  const std::string_view text = row.text(kTime);
  if (text.find_first_of(":/") != std::string_view::npos) {
    static const Calendar utc;
    return static_cast<double>(unix_ms(TRY(row.time(kTime, utc)))) / 1000;
  }
  // "1.250" is one and a quarter here, and never over a thousand.
  const auto plain = parse_number(text);
  const auto [value, unit] =
      plain ? tables::Quantity{*plain, row.unit(kTime)} : TRY(row.quantity(kTime));
  if (equal_ignoring_case(unit, "ms")) return value / 1000;
  if (unit.empty() || lower_case(unit).starts_with('s')) return value;
  return row.refuse(kTime, "is not in s or ms", "Write seconds, or a date and time.");
}

Result<std::int64_t> tokens_of(const tables::Row& row, Column column) {
  const double number = TRY(row.whole_quantity(column)).value;
  // Traces record a failed request with no tokens, and the smallest request stands in for it.
  const Result<std::int64_t> count = token_count(number == 0 ? 1 : number);
  if (!count) return row.refuse(column, count.error().message, count.error().hint);
  return count;
}

}  // namespace

Result<std::int64_t> token_count(std::optional<double> number) {
  if (number && *number >= 1 && *number <= kMostTokens && *number == std::floor(*number)) {
    return static_cast<std::int64_t>(*number);
  }
  return bad_input("is not a count of tokens", "Give a whole number from 1 to 10,000,000.");
}

Result<Trace> read_trace(const std::string& path) {
  const tables::Layout layout{
      .columns = {
          {{"timestamp", "time", "arrival", "arrived_at"}, true},
          {{"input_tokens", "ContextTokens", "prompt_tokens", "request_tokens"}, true},
          {{"output_tokens", "GeneratedTokens", "completion_tokens", "response_tokens"}, true}}};
  std::vector<Row> rows;
  TRY(tables::read_table_file(path, layout, [&](const tables::Row& row) -> Result<void> {
    if (rows.size() == kMostRows) {
      return row.refuse("the trace has over a million requests", "Give a part of it.");
    }
    const double time = TRY(time_of(row));
    const std::int64_t input_tokens = TRY(tokens_of(row, kInput));
    rows.push_back({time, {input_tokens, TRY(tokens_of(row, kOutput))}});
    return {};
  }));

  std::ranges::stable_sort(rows, {}, &Row::time);
  if (rows.empty() || rows.front().time == rows.back().time) {
    return bad_input(path + ": the trace has no two requests at different times",
                     "Give each request's time of arrival.");
  }
  // A spreadsheet's dates are days since 1900, which are 40,000 to 60,000 from 2009 to 2064.
  if (rows.front().time > 40'000 && rows.front().time < 60'000 &&
      rows.back().time - rows.front().time < 31) {
    return bad_input(path + ": the times could be seconds, or a spreadsheet's days",
                     "Save them as dates and times, or as seconds from 0.");
  }
  Trace trace;
  for (const Row& row : rows) {
    trace.times.push_back(row.time - rows.front().time);
    trace.sizes.push_back(row.size);
  }
  return trace;
}

}  // namespace gputally::loadtest
