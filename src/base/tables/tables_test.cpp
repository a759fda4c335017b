#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/tables/table.h"

namespace gputally::tables {
namespace {

using Show = std::function<Result<std::string>(const Row&)>;

struct Case {
  std::string_view name;
  std::string text;
  std::string_view want;  // The rows, or the start of the error.
};

Layout jobs() {
  return {.columns = {{{"name", "job"}, true}, {{"gpu_hours"}, true}, {{"note"}}}};
}

Result<std::string> as_job(const Row& row) {
  return fmt::format("{}={}", row.text(0), TRY(row.number(1)));
}

std::string read(std::string_view text, const Layout& layout, const Show& show, std::size_t step) {
  const auto bytes = [&](std::span<char> buffer) {
    const std::size_t count = text.copy(buffer.data(), std::min(step, buffer.size()));
    text.remove_prefix(count);
    return count;
  };
  std::string rows;
  const Result<void> done = read_table(bytes, "t", layout, [&](const Row& row) -> Result<void> {
    rows += TRY(show(row)) + " ";
    return {};
  });
  return done ? rows + "." : done.error().message;
}

void check(const std::vector<Case>& cases, const Show& show, const Layout& layout = jobs()) {
  for (const Case& c : cases) {
    for (const std::size_t step : {1, 65'536}) {
      EXPECT_THAT(read(c.text, layout, show, step), testing::StartsWith(std::string(c.want)))
          << c.name;
    }
  }
}

TEST(Table, ReadsEveryFormOfOneTable) {
  constexpr std::string_view kWant = "a=1.5 b=2 .";
  check({{"plain", "name,gpu_hours\na,1.5\nb,2\n", kWant},
         {"no last line end", "name,gpu_hours\na,1.5\nb,2", kWant},
         {"from Windows", "\uFEFFname,gpu_hours\r\na,1.5\r\nb,2\r\n", kWant},
         {"returns alone", "name,gpu_hours\ra,1.5\rb,2\r", kWant},
         {"semicolons", "sep=;\nname;gpu_hours\na;1,5\nb;2\n", kWant},
         {"tabs", "name\tnote\tgpu_hours\na\t\t1.5\nb\t\t2\n", kWant},
         {"pipes", "name | gpu_hours\na | 1.5\nb | 2\n", kWant},
         {"other spellings", "GPU Hours (h),x,JOB\n1.5,,a\n2,,b\n", kWant},
         {"a title", "Name,,\n\"Q4\" jobs\n\nname,gpu_hours,note\na,1.5\nb,2,,\n", kWant},
         {"empty rows", "name,gpu_hours\n\na,1.5\n,\n \nb,2\n\n", kWant},
         {"joined files", "name,gpu_hours\na,1.5\n\uFEFFgpu_hours,name\n2,b\n", kWant},
         {"quotes", "name,gpu_hours,note\n\"a\",\"1,5\",\"x,\n\n\"\"y\"\nb,2,\n", kWant}},
        as_job);
}

TEST(Table, NamesThePlaceAndTheCause) {
  const std::string header = "name,gpu_hours,note\n";
  check(
      {{"nothing", "\n", "t: is empty"},
       {"no header", "\na,1\n", "t:2: no header"},
       {"a missing column", "Jobs\nname,hours\na,1\n", "t:2: the header lacks gpu_hours"},
       {"a column twice", "name,job,gpu_hours\n", "t:1: two columns are both \"name\""},
       {"a row above the header", "a,1,x\n" + header, "t:1: this row stands above"},
       {"an unquoted comma", header + "a,1,5,x\n", "t:2: the row has 4 cells for 3"},
       {"an open quote", header + "a,1,\"x\nb,2,y\n", "t:2: a quote is opened"},
       {"a quote closed rows later", header + "a,1,\"x\nb,2,\"y\"\n", "t:2: cell 3 has a stray"},
       {"lines count inside quotes", header + "a,1,\"\r\n\"\r\nb,x\n", "t:4: column gpu_hours"},
       {"UTF-16", std::string("\xFF\xFEn\0", 4), "t:1: the file is UTF-16"},
       {"a workbook", std::string("PK\3\4\0", 5), "t:1: this is not text"},
       {"a long row", header + std::string(kMaxRowBytes + 1, 'a'), "t:2: the row is over"},
       {"a wide header", "name,gpu_hours" + std::string(kMaxColumns, ','), "t:1: there are over"}},
      as_job);
}

TEST(Table, TakesAHeaderFromTheCaller) {
  Layout layout = jobs();
  layout.header = {"gpu_hours", "name"};
  layout.machine_written = true;
  check({{"where there is none", "1,5;a\n", "a=1.5 ."},
         {"but prefers the table's", "name,gpu_hours\na,1\n", "a=1 ."},
         {"and sees a cut", "1,a\n2", "t:2: the row is cut short"}},
        as_job, layout);
}

TEST(Row, ReadsNumbersOnlyWhereTheyAreClear) {
  const std::string commas = "name,gpu_hours\n";
  const std::string semicolons = "name;gpu_hours\n";
  check(
      {{"grouped", semicolons + "a;1.234,5\nb;1 234\nc;1'234'567\n", "a=1234.5 b=1234 c=1234567"},
       {"signs and exponents", semicolons + "a;-2\nb;+1,5E+03\n", "a=-2 b=1500 ."},
       {"a point among commas", commas + "a,1.234\n", "a=1.234 ."},
       {"a comma alone", commas + "a,\"1,234\"\n", "t:2: column gpu_hours: \"1,234\" could be"},
       {"a point alone", semicolons + "a;1.234\n", "t:2: column gpu_hours: \"1.234\" could be"},
       {"after a decimal comma", semicolons + "a;0,5\nb;1.234\nc;1,234\n", "a=0.5 b=1234 c=1.234"},
       {"after a decimal point", commas + "a,0.5\nb,\"1,234\"\n", "a=0.5 b=1234 ."},
       {"empty", commas + "a,\n", "t:2: column gpu_hours: \"\" is not a number"},
       {"a range", commas + "a,1-2\n", "t:2: column gpu_hours: \"1-2\" is not"},
       {"a stray unit", commas + "a,2 days\n", "t:2: column gpu_hours: \"2 days\" is not"}},
      as_job);
}

TEST(Row, ReadsAmounts) {
  const auto show = [](const Row& row) -> Result<std::string> {
    return to_decimal(TRY(row.amount(1, Currency{})), 2);
  };
  check(
      {{"as accountants write them", "name;gpu_hours\na;$1,234.56\nb;(12.00)\nc;-$1,000\n",
        "1234.56 -12.00 -1000.00 ."},
       {"in another currency", "name;gpu_hours\na;4 €\n", "t:2: column gpu_hours: \"4 €\" is not"}},
      show);
}

TEST(Row, ReadsTimesInTheCalendarsZone) {
  const Calendar berlin = *Calendar::in_zone("Europe/Berlin");
  const auto show = [&](const Row& row) -> Result<std::string> {
    return rfc3339(TRY(row.time(1, berlin)));
  };
  const std::string header = "name,gpu_hours\n";
  check({{"local", header + "a,2026/07/14 08:12:38.696\nb,2026/07/14 08:12:59\n",
          "2026-07-14T06:12:38.696Z 2026-07-14T06:12:59Z ."},
         {"with an offset", header + "a,2026-07-14T08:12:38Z\n", "2026-07-14T08:12:38Z ."},
         {"day or month", header + "a,01/02/2026 08:00:00\n", "t:2: column gpu_hours: \"01/02"}},
        show);
}

}  // namespace
}  // namespace gputally::tables
