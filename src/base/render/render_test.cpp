#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "base/core/text.h"
#include "base/render/axes.h"
#include "base/render/charts.h"
#include "base/render/numbers.h"
#include "base/render/table.h"

namespace gputally::render {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

struct Case {
  std::string_view name;
  std::string got;
  std::string_view want;
};

void check(std::initializer_list<Case> cases) {
  for (const Case& c : cases) {
    EXPECT_EQ(c.got, c.want) << c.name;
  }
}

TEST(Numbers, ReadAsPeopleExpect) {
  check({
      {"thousands are grouped", number(1234567.891, 1), "1,234,567.9"},
      {"a sign is not a digit", number(-123456, 0), "-123,456"},
      {"unknown is not zero", number(std::nullopt, 1), kUnknown},
      {"little is not zero", number(0.004, 2), "<0.01"},
      {"nearly nothing is not 0%", percent(0.001), "<1%"},
      {"nearly all is not 100%", percent(0.999), ">99%"},
      {"rounding noise is still all", percent(1 - 1e-15), "100%"},
      {"yen have no decimals", amount(Money{1234 * Money::kNanosPerUnit}, Currency{"JPY", 0}),
       "1,234 JPY"},
      {"plain keeps the zeros of a whole number", plain(1200, 9), "1200"},
      {"plain has no exponent", plain(2e-7, 9), "0.0000002"},
  });
}

TEST(Layout, CountsTerminalColumns) {
  check({
      {"a pod's suffix survives", shortened("ranker-7d9f8c6b5-x2k4q", 13), "ranker…-x2k4q"},
      {"wide characters take two", shortened("検索チームの名前", 9), "検索…名前"},
      {"accents take none", shortened("cafe\u0301", 4), "cafe\u0301"},
      {"escapes are defused", shortened("\x1b[2J", 9), "\uFFFD[2J"},
      {"lines hang under the lead", wrap("one two three", "> ", 9), "> one two\n  three\n"},
      {"a long word is broken", wrap("abcdefgh", "", 5), "abcde\nfgh\n"},
  });
}

TEST(TableText, AlignsTextLeftAndNumbersRight) {
  const Table table{{{"Team"}, {"Cost", Table::Content::number}},
                    {{{"検索", "5"}}, {{"Total", "12,345"}, Table::Style::total}}};
  EXPECT_EQ(to_text(table),
            "Team     Cost\n"
            "-------------\n"
            "検索        5\n"
            "-------------\n"
            "Total  12,345\n");
}

TEST(TableText, FitsAnyColumnsAndKeepsNumbersWhole) {
  constexpr std::string_view kPieces[] = {"a", "-", " ", "語", "e\u0301", "\x1b", "\xff", "\n"};
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    Table table{.rows = {{}}};
    for (std::size_t columns = random() % 14; columns > 0; --columns) {
      std::string name;
      for (std::size_t pieces = random() % 150; pieces > 0; --pieces) {
        name += kPieces[random() % std::size(kPieces)];
      }
      table.columns.push_back({"Name"});
      table.rows[0].cells.push_back(name);
    }
    table.columns.push_back({"Cost", Table::Content::number});
    table.rows[0].cells.emplace_back("123,456,789.00");

    const std::string shown = to_text(table);
    EXPECT_THAT(shown, HasSubstr("123,456,789.00"));
    for (const std::string_view line : split(shown, "\n")) {
      EXPECT_LE(display_width(line), kTerminalWidth) << line;
      EXPECT_EQ(printable(line), line);
    }
  }
}

std::string csv_of(std::string cell, Table::Content content = Table::Content::text) {
  const std::string csv = to_csv({{{"a", content}}, {{{std::move(cell)}}}});
  return csv.substr(3, csv.size() - 5);
}

TEST(TableCsv, KeepsTextAsText) {
  check({
      {"quotes are doubled", csv_of("a,\"b\""), R"("a,""b""")"},
      {"a line break is quoted", csv_of("a\nb"), "\"a\nb\""},
      {"a formula is defused", csv_of("=1+1"), "'=1+1"},
      {"also after spaces", csv_of("  @x"), "'  @x"},
      {"also after a tab", csv_of("\t=1"), "\"'\t=1\""},
      {"a semicolon cannot start a cell", csv_of("a;=1"), "\"a;=1\""},
      {"a negative number stays one", csv_of("-1", Table::Content::number), "-1"},
  });
}

TEST(Markup, EscapesTextAndDoesNotExpandIt) {
  const Fields fields{{"text", "<i a='\"'>&{{{safe}}}\xff"}, {"safe", Markup{"<b>"}}};
  EXPECT_EQ(fill("{{text}} {{{safe}}}", fields).html,
            "&lt;i a=&apos;&quot;&apos;&gt;&amp;{{{safe}}}\uFFFD <b>");
}

TEST(Axes, ScalesEndOnARoundValue) {
  EXPECT_DOUBLE_EQ(scale_for(3744, 6).top(), 4000);
  EXPECT_DOUBLE_EQ(scale_for(100.0000001, 2).top(), 100);
  EXPECT_EQ(scale_for(0.23, 6).digits, 2);
  EXPECT_GT(scale_for(0, 6).top(), 0);
}

TEST(Axes, DaysStartAtLocalMidnightAcrossAClockChange) {
  const Calendar berlin = *Calendar::in_zone("Europe/Berlin");
  const Interval span{*berlin.parse_time("2026-10-24 06:00"),
                      *berlin.parse_time("2026-10-27 06:00")};
  std::vector<std::string> times;
  for (const Tick& tick : time_ticks(span, berlin, 4)) {
    times.push_back(berlin.format(tick.time, "%d %H:%M"));
  }
  EXPECT_THAT(times, ElementsAre("25 00:00", "26 00:00", "27 00:00"));
}

// Steps of one, one and two hours.
Timeline uneven_timeline() {
  const Instant start;
  return {.steps = {{start, start + kHour},
                    {start + kHour, start + 2 * kHour},
                    {start + 2 * kHour, start + 4 * kHour}}};
}

TEST(AreaChart, LeavesAGapOpenAndDrawsALongStepWide) {
  const AreaChart chart{.series = {{"Busy", "high", {2, std::nullopt, 1}}}};
  const std::string html = to_html(chart, uneven_timeline()).html;
  EXPECT_THAT(html, HasSubstr(R"(d="M0 260V0H250V260ZM500 260V130H1000V260Z")"));
  EXPECT_THAT(html, HasSubstr(R"(class="gap" style="left:25%;width:25%")"));
  EXPECT_THAT(html, HasSubstr("Busy: no data"));
}

TEST(HeatMap, JoinsEqualNeighboursAndListsOnlyStatesInUse) {
  const HeatMap map{{{"Free", "faint"}, {"Idle", "attention"}, {"Busy", "high"}},
                    {{"node", "", {{"card", {0, 0, 1}}}}}};
  const std::string html = to_html(map, uneven_timeline()).html;
  EXPECT_THAT(html, HasSubstr(R"(class="faint" d="M0 10.5H500")"));
  EXPECT_THAT(html, HasSubstr("Idle: 50% of the time"));
  EXPECT_THAT(html, Not(HasSubstr("Busy")));
}

}  // namespace
}  // namespace gputally::render
