// Makes the simulated inputs of bench/bill.

#include <fmt/core.h>

#include <span>

#include "account/ledger/schema.h"
#include "app/demo/fleet.h"
#include "app/queries/collect.h"
#include "app/queries/sample_usage.h"
#include "base/core/text.h"

namespace gputally {
namespace {

constexpr std::string_view kUsage =
    "Usage: bench_fleet metrics|ledger CARDS OPENED START END PATH\n"
    "Saves START to END of a fleet first scraped at OPENED. Times are Unix seconds.";

Result<std::int64_t> number(std::string_view text) {
  const double value = parse_number(text).value_or(0);
  if (value >= 1 && value < 1e10) return static_cast<std::int64_t>(value);
  return bad_input(fmt::format("\"{}\" is not a count or a time", text), std::string(kUsage));
}

Result<Instant> instant(std::string_view text) {
  return from_unix_ms(1000 * TRY(number(text)));
}

Result<void> collect(std::unique_ptr<prometheus::Source> fleet, Interval range,
                     const std::string& path) {
  const auto source = queries::open_simulation(std::move(fleet), range);
  sql::Database database = TRY(ledger::open_ledger(path, ledger::Access::collect));
  TRY(queries::collect(*source, database, {.window = range, .now = range.end}, {}));
  return {};
}

Result<void> run(std::span<char*> arguments) {
  const std::string_view kind = arguments.size() == 7 ? arguments[1] : "";
  if (kind != "metrics" && kind != "ledger") {
    return bad_input("wrong arguments", std::string(kUsage));
  }
  const auto cards = static_cast<int>(TRY(number(arguments[2])));
  const Instant opened = TRY(instant(arguments[3]));
  const Instant start = TRY(instant(arguments[4]));
  const Instant end = TRY(instant(arguments[5]));
  auto fleet = demo::uniform_fleet({.cards = cards, .window = {opened, end}});
  if (kind == "metrics") return demo::write_openmetrics(*fleet, {start, end}, arguments[6]);
  return collect(std::move(fleet), {start, end}, arguments[6]);
}

}  // namespace
}  // namespace gputally

int main(int argc, char** argv) try {
  const gputally::Result<void> done = gputally::run({argv, static_cast<std::size_t>(argc)});
  if (done) return 0;
  fmt::print(stderr, "{}\n{}\n", done.error().message, done.error().hint);
  return 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
