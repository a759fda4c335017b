#include <gmock/gmock.h>

#include "account/billing/test_usage.h"

namespace gputally::billing::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string total(const Tariff& prices, Interval window, const Use& use = {}) {
  return cost(bill_of({use}, {.window = window}, prices).total);
}

TEST(Prices, TheNarrowestWins) {
  struct Case {
    const char* name;
    const char* prices;
    std::vector<std::string> flags;
    const char* want;
  };
  const Case cases[] = {
      {"a model beats a general price", "{default: 1, H100: 2}", {}, "2.00"},
      {"more words beat fewer", "{NVIDIA H100: 1, h100-80gb: 2}", {}, "2.00"},
      {"another model's price is no price", "{H10: 1}", {}, "null"},
      {"a label beats a model",
       "[{model: H100, per_gpu_hour: 1}, {node_labels: {a.io/spotNode: y}, per_gpu_hour: 2}]",
       {},
       "2.00"},
      {"one value beats a list",
       "[{node_labels: {type: [p4, p5]}, per_gpu_hour: 1}, {node_labels: {type: p5}, "
       "per_gpu_hour: 2}]",
       {},
       "2.00"},
      {"the latest start that has passed wins",
       "[{per_gpu_hour: 1}, {per_gpu_hour: 2, from: 2026-09}, {per_gpu_hour: 3, from: 1 Oct 2026}, "
       "{per_gpu_hour: 4, from: 2026-11-01}]",
       {},
       "3.00"},
      {"an end beats none",
       "[{per_gpu_hour: 1}, {per_gpu_hour: 2, until: 2027-01-01}]",
       {},
       "2.00"},
      {"until is exclusive", "{per_gpu_hour: 2, until: 2026-10-05}", {}, "null"},
      {"a node's price is divided by its cards", "{per_node_hour: 20}", {}, "2.50"},
      {"a flag beats the file", "{H100: 1}", {"2"}, "2.00"},
      {"a model's flag beats a bare one", "{}", {"1", "h100=$2"}, "2.00"},
      {"the file beats the list", "1", {"list"}, "1.00"},
      {"the list is the last resort", "{T4: 1}", {"list", "L4=1"}, "6.88"},
  };
  Use use;
  use.node.labels = {{"a_io_spot_node", "y"}, {"type", "p5"}};
  for (const Case& c : cases) {
    const Tariff prices = tariff(std::string("prices: ") + c.prices, c.flags);
    EXPECT_EQ(total(prices, hours(1), use), c.want) << c.name;
  }
}

TEST(Prices, SayWhenTheyAreListPrices) {
  const auto note = [](const Tariff& prices) {
    return bill_of({Use{}}, {.window = hours(1)}, prices).scope.price_note;
  };
  EXPECT_THAT(note(tariff("", {"list"})), HasSubstr("2026-07-20"));
  EXPECT_EQ(note(tariff("", {"list", "H100=1"})), "");
}

TEST(Tariff, RefusesByPlace) {
  struct Case {
    const char* yaml;
    std::vector<std::string> flags;
    const char* want;
  };
  const Case cases[] = {
      {"currency: EUR", {"list"}, "list prices are in USD"},
      {"", {"4", "5"}, "--price 5: --price 4 already prices the same cards"},
      {"", {"H100=-1"}, "--price H100=-1: \"-1\" is negative"},
      {"", {"H100=4,A100=2"}, "one GPU model must stand before"},
      {"prices:\n  H100: 1\n  h100: 2", {}, "f:3: f:2 already prices"},
      {"prices:\n- per_gpu_hour: 1\n  from: 05/10/2026", {}, "f:3: \"05/10/2026\" could be"},
      {"teams:\n- name: a\n  from: 2026-02\n  until: 2026-01", {}, "f:4: \"until\" is not after"},
  };
  for (const Case& c : cases) {
    const Result<Tariff> made = make_tariff(must(config::parse(c.yaml, "f")), c.flags, {});
    ASSERT_FALSE(made) << c.want;
    EXPECT_THAT(made.error().message, HasSubstr(c.want));
  }
}

TEST(Prices, AMonthCostsItsPriceAcrossChangesOfTheClocks) {
  for (const char* zone : {"UTC", "Europe/Berlin", "America/St_Johns", "Australia/Lord_Howe"}) {
    const Calendar calendar = must(Calendar::in_zone(zone));
    const Tariff monthly = tariff("prices: {per_gpu_month: 1000.01}", {}, calendar);
    for (const char* month : {"2026-02", "2026-03", "2026-10", "2026-11"}) {
      EXPECT_EQ(total(monthly, must(calendar.parse_month(month))), "1000.01") << zone << month;
    }
    const Interval quarter{at("2026-09-01", calendar), at("2026-12-01", calendar)};
    EXPECT_EQ(total(monthly, quarter), "3000.03") << zone;
  }
}

TEST(Prices, APurchaseIsWrittenOffExactly) {
  const Calendar calendar = must(Calendar::in_zone("Europe/Berlin"));
  for (const char* day : {"2026-01-01", "2026-01-15", "2026-01-31", "2026-01-30 12:30"}) {
    for (const int months : {1, 3}) {
      const Tariff owned =
          tariff(fmt::format("prices: {{purchase_per_node: 72000, months: {}, purchased: '{}'}}",
                             months, day),
                 {}, calendar);
      EXPECT_EQ(total(owned, {at(day, calendar), at("2026-06-01")}), "9000.00") << day << months;
      EXPECT_EQ(total(owned, hours(1, "2025-12-01")), "null") << day;
      EXPECT_EQ(total(owned, must(calendar.parse_month("2026-03"))),
                months == 3 ? "3000.00" : "0.00")
          << day;
    }
  }
}

TEST(Prices, ChargeMeasuredEnergyAndWarnOfTheRest) {
  const Tariff owned = tariff(
      "prices: {purchase_per_gpu: 9000, months: 1, purchased: 2020-01-01, per_kwh: 0.20, pue: "
      "1.5}");
  const Bill bill =
      bill_of({{.watts = 500, .when = hours(8)}, {.when = hours(2, "2026-10-05 08:00")}},
              {.window = hours(10)}, owned);
  EXPECT_EQ(cost(bill.total), "1.20");
  EXPECT_EQ(bill.total.kilowatt_hours, 4);
  EXPECT_THAT(bill.scope.warnings, ElementsAre(HasSubstr("not known for 2.00 GPU-hours, 20%")));
}

TEST(Prices, StayExactAtTheLimit) {
  EXPECT_EQ(total(tariff("prices: 999999999999.99"), {at("2026-10-05"), at("2026-10-05 02:20")}),
            "2333333333333.31");
}

TEST(Teams, TheFirstMatchWins) {
  const Tariff rules = tariff(R"(
teams:
- {name: vip, namespace: s*, pod_labels: {tier: [gold, plat*]}}
- name_from: {pod_label: example.com/team}
- {name: old, namespace: [a, search-*], until: 2026-10-05 01:00}
- {name: new, namespace: search-*}
- {name_from: namespace, namespace_labels: {own: yes}}
- name_from: {namespace_label: owner}
)");
  struct Case {
    Use use;
    std::vector<std::string> want;
  };
  const Case cases[] = {
      {{.name_space = "s", .pod_labels = {{"tier", "platinum"}, {"example_com_team", "x"}}},
       {"held vip 3h null"}},
      {{.name_space = "a", .pod_labels = {{"tier", "gold"}, {"example_com_team", "x"}}},
       {"held x 3h null"}},
      {{.name_space = "search-eu"}, {"held new 2h null", "held old 1h null"}},
      {{.name_space = "b", .namespace_labels = {{"own", "yes"}}}, {"held b 3h null"}},
      {{.name_space = "b", .namespace_labels = {{"owner", "y"}}}, {"held y 3h null"}},
      {{.name_space = "b", .namespace_labels = {{"owner", ""}}}, {"held unowned 3h null"}},
  };
  for (const Case& c : cases) {
    EXPECT_EQ(rows(bill_of({c.use}, {.window = hours(3), .by = {"team"}}, rules)), c.want);
  }
  EXPECT_EQ(allowlist_flag(labels_needed(rules)),
            "--metric-labels-allowlist=pods=[example.com/team,tier],namespaces=[own,owner]");
}

TEST(UsageRequest, AsksOnlyForWhatTheBillDependsOn) {
  const Calendar india = must(Calendar::in_zone("Asia/Kolkata"));
  const char* yaml = R"(prices:
- {per_gpu_month: 1, from: 2026-10-15, until: 2026-11-10}
- {per_kwh: 1, until: 2026-01-01}
teams: [{name: a, from: 2026-10-20}])";
  const BillRequest request{.window = {at("2026-09-20"), at("2026-12-20")}};
  const auto asked = must(BillBuilder::create(request, tariff(yaml, {}, india))).usage_request();
  std::vector<std::string> boundaries;
  boundaries.reserve(asked.boundaries.size());
  for (const auto& [time, reason] : asked.boundaries) {
    boundaries.push_back(rfc3339(time) + " " + reason);
  }
  EXPECT_THAT(boundaries,
              ElementsAre("2026-10-14T18:30:00Z the start of the price at f:2",
                          "2026-10-19T18:30:00Z the start of the team rule at f:4",
                          "2026-10-31T18:30:00Z the start of a month for the price at f:2",
                          "2026-11-09T18:30:00Z the end of the price at f:2"));
  EXPECT_EQ(asked.detail, records::Detail::busy);

  const Tariff overridden = tariff("prices: {per_gpu_month: 1, per_kwh: 1}", {"4"}, india);
  const auto trend =
      must(BillBuilder::create({.window = request.window, .trend = true}, overridden));
  EXPECT_THAT(trend.usage_request().boundaries, IsEmpty());
  EXPECT_EQ(trend.usage_request().detail, records::Detail::signals);
}

TEST(Snapshot, IsPricedAtItsStartInOneDay) {
  const Tariff prices = tariff("prices: [{per_gpu_hour: 1}, {per_gpu_hour: 9, from: 2026-10-06}]");
  const BillRequest request{
      .window = hours(1, "2026-10-05 23:30"), .snapshot = true, .by = {"day"}};
  BillBuilder builder = must(BillBuilder::create(request, prices));
  EXPECT_THAT(builder.usage_request().boundaries, IsEmpty());
  const Use use;
  must(builder.add(
      {"c", request.window, {request.window}, {use.record(use.line(), request.window)}}));
  EXPECT_THAT(rows(must(builder.finish())), Contains("free 2026-10-05 1h 1.00"));
}

}  // namespace
}  // namespace gputally::billing::test
