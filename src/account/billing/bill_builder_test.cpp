#include <gmock/gmock.h>

#include "account/billing/explanation_builder.h"
#include "account/billing/test_usage.h"

namespace gputally::billing::test {
namespace {

using records::Kind;
using records::kWholeCard;
using records::Signal;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const records::Card kOtherCard{.uuid = "GPU-1", .index = "1", .model = "NVIDIA T4"};

TEST(Bill, RoundsRowsToTheTotal) {
  const std::vector<Use> thirds = {{.name_space = "c", .share = kWholeCard / 3},
                                   {.name_space = "b", .share = kWholeCard / 3},
                                   {.share = kWholeCard / 3},
                                   {.name_space = "nothing", .share = 0}};
  const BillRequest request{.window = hours(1), .by = {"team"}};
  const Bill bill = bill_of(thirds, request, tariff("prices: 1"));
  EXPECT_THAT(rows(bill), ElementsAre("held b 0.333333h 0.34", "held c 0.333333h 0.33",
                                      "free - 0.333333h 0.33"));
  EXPECT_EQ(to_decimal(*bill.held_cost, 2), "0.67");
  EXPECT_THAT(bill.scope.warnings, IsEmpty());
  EXPECT_EQ(cost(bill_of(thirds, request, tariff("prices: 0.005")).total), "0.01");
  EXPECT_EQ(cost(bill_of(thirds, request, tariff("currency: JPY\nprices: 100.4")).total), "100.00");
}

TEST(Bill, AnUnknownPriceIsNeverFree) {
  const std::vector<Use> uses = {{.name_space = "a"}, {.name_space = "b", .card = kOtherCard}};
  const BillRequest request{.window = hours(1), .by = {"team"}};
  const Bill partly = bill_of(uses, request, tariff("", {"H100=4"}));
  EXPECT_THAT(rows(partly), ElementsAre("held a 1h 4.00", "held b 1h null"));
  EXPECT_EQ(cost(partly.total), "null");
  EXPECT_FALSE(partly.held_cost);
  EXPECT_THAT(partly.scope.warnings, ElementsAre(HasSubstr("--price 'NVIDIA T4=4.00'")));
  const Bill none = bill_of(uses, request, {});
  EXPECT_FALSE(none.has_prices);
  EXPECT_THAT(none.scope.warnings, ElementsAre(HasSubstr("No price is set")));
}

TEST(Bill, GroupsByEveryField) {
  std::vector<Use> uses = {{.name_space = "a", .pod_labels = {{"app", "pod's"}}},
                           {.name_space = "b", .namespace_labels = {{"app", "namespace's"}}},
                           {.card = {.ordinal = 3}}};
  uses[2].node.labels = {{"app", "node's"}};
  struct Case {
    std::vector<std::string> by;
    std::vector<std::string> want;
  };
  const Case cases[] = {
      {{"pod"}, {"held a p 1h 1.00", "held b p 1h 1.00", "free - - 1h 1.00"}},
      {{"Workload", "namespace"},
       {"held Deployment/w a 1h 1.00", "held Deployment/w b 1h 1.00", "free - - 1h 1.00"}},
      {{"cluster, node", "gpu", "node"}, {"held c n GPU-0 2h 2.00", "free c n n/#3 1h 1.00"}},
      {{"label:app"}, {"held namespace's 1h 1.00", "held pod's 1h 1.00", "free node's 1h 1.00"}},
      {{"label:absent"}, {"held - 2h 2.00", "free - 1h 1.00"}},
  };
  for (const Case& c : cases) {
    EXPECT_EQ(rows(bill_of(uses, {.window = hours(1), .by = c.by}, tariff("prices: 1"))), c.want);
  }
  EXPECT_THAT(BillBuilder::create({.window = hours(1), .by = {"teams"}}, {}).error().hint,
              HasSubstr("Did you mean \"team\"?"));
}

TEST(Bill, DaysAreLocal) {
  const Calendar berlin = must(Calendar::in_zone("Europe/Berlin"));
  const Bill bill = bill_of({Use{}}, {.window = hours(48, "2026-10-24"), .by = {"day"}},
                            tariff("prices: 1", {}, berlin));
  EXPECT_THAT(rows(bill), ElementsAre("free 2026-10-25 25h 25.00", "free 2026-10-24 22h 22.00",
                                      "free 2026-10-26 1h 1.00"));
}

TEST(Bill, RefusesUsageThatStraddlesABoundary) {
  const Tariff prices = tariff("prices: {per_gpu_hour: 1, from: 2026-10-05 00:30}");
  BillBuilder builder = must(BillBuilder::create({.window = hours(1)}, prices));
  EXPECT_FALSE(builder.add(periods({Use{}}, {.window = hours(1)}).at(0)));
}

TEST(Bill, ASharerHasNoActivityOfItsOwn) {
  const std::vector<Use> uses = {
      {.name_space = "a", .share = kWholeCard / 2, .busy = 0.5},
      {.name_space = "b", .share = kWholeCard / 2, .busy = 0.5},
      {.name_space = "b", .card = kOtherCard, .busy = 0.25, .watts = 70}};
  const Bill all = bill_of(uses, {.window = hours(1), .by = {"team"}}, tariff("prices: 1"));
  EXPECT_EQ(all.rows.at(0).figures.busy_gpu_hours, 0.25);
  EXPECT_EQ(all.rows.at(1).figures.busy_gpu_hours, std::nullopt);
  EXPECT_EQ(all.total.busy_gpu_hours, 0.75);
  // Delivered, but not asked for.
  EXPECT_EQ(all.total.activity[Signal::sm], std::nullopt);
  EXPECT_EQ(all.total.kilowatt_hours, std::nullopt);

  const Bill one = bill_of(uses, {.window = hours(1), .teams = {"b"}, .signals = true}, {});
  EXPECT_THAT(rows(one), ElementsAre("held 1.5h null"));
  EXPECT_EQ(one.scope.filter_note, "team b");
  EXPECT_EQ(one.total.busy_gpu_hours, 0.25);
  EXPECT_EQ(one.total.activity[Signal::sm], 0.125);
  EXPECT_EQ(one.total.activity[Signal::power], 70);
  EXPECT_EQ(one.total.kilowatt_hours, 0.07);
}

TEST(Bill, CountsEachCardOnceAndLendsItsModel) {
  const Interval second = hours(1, "2026-10-05 01:00");
  const std::vector<Use> uses = {{.card = {.ordinal = 2}},
                                 {.card = {.ordinal = 1}, .when = hours(1)},
                                 {.card = kOtherCard, .when = second}};
  const Bill bill = bill_of(uses, {.window = hours(2), .by = {"model"}}, tariff("prices: {T4: 1}"));
  EXPECT_EQ(bill.gpus, 2);
  EXPECT_THAT(rows(bill), ElementsAre("free NVIDIA T4 2h 2.00", "free - 2h null"));
}

TEST(Bill, WarnsOfTheWorstFirst) {
  std::vector<Use> uses = {{.name_space = "a", .estimated = true},
                           {.card = kOtherCard, .platform_kind = Kind::unknown},
                           {.rule = records::Rule::stranded},
                           {.node = {.cluster = "late", .name = "x", .unmatched = true}}};
  for (Use& use : uses) {
    use.when = hours(use.node.cluster == "late" ? 1 : 3);
  }
  const Tariff rules = tariff("prices: {H100: 1}\nteams: {name_from: {pod_label: a.io/team}}");
  BillBuilder builder = must(BillBuilder::create({.window = hours(4), .by = {"label:app"}}, rules));
  for (records::Period& period : periods(uses, builder.usage_request())) {
    period.waiting = {{.pod = uses[0].line()->pod, .node = "bare"}, {.pod = uses[0].line()->pod}};
    must(builder.add(period));
  }
  const Scope scope = must(builder.finish()).scope;
  EXPECT_EQ(scope.covered, 0.75);
  EXPECT_THAT(scope.uncovered, ElementsAre(hours(1, "2026-10-05 03:00")));
  EXPECT_THAT(
      scope.warnings,
      ElementsAre(AllOf(HasSubstr("only 75%"), HasSubstr("from 2026-10-05 03:00")),
                  HasSubstr("cluster late the source covers only 25%"), HasSubstr("NVIDIA T4"),
                  HasSubstr("billed as unknown"), HasSubstr("exporter's node x"),
                  HasSubstr("on node bare,"), HasSubstr("100% (3.00 GPU-hours) are estimated"),
                  HasSubstr("--basis max"), HasSubstr("allowlist=pods=[a.io/team]"),
                  HasSubstr("allowlist=pods=[app]"), HasSubstr("in namespace a.")));
}

TEST(Bill, AFilterThatMatchesNothingSaysWhatExists) {
  const Bill bill = bill_of({{.name_space = "search"}, {.name_space = "ml"}},
                            {.window = hours(1), .namespaces = {"serch"}}, tariff("prices: 1"));
  EXPECT_THAT(bill.rows, IsEmpty());
  EXPECT_THAT(bill.scope.warnings, ElementsAre(AllOf(HasSubstr("Did you mean \"search\"?"),
                                                     HasSubstr("ml and search"))));
}

TEST(Trend, StepsTileTheWindowOnWholeHours) {
  for (const char* zone : {"UTC", "Europe/Berlin", "Asia/Kolkata"}) {
    const Calendar calendar = must(Calendar::in_zone(zone));
    for (const int length : {4, 168, 200, 744, 2400, 4801, 20000}) {
      const BillRequest request{.window = hours(length), .trend = true};
      const Trend trend = *bill_of({}, request, tariff("", {}, calendar)).trend;
      EXPECT_LE(trend.steps.size(), 203) << zone << length;
      Instant edge = request.window.start;
      for (const Trend::Step& step : trend.steps) {
        EXPECT_EQ(step.interval.start, floor_to(edge, kHour)) << zone << length;
        edge = step.interval.end;
      }
      EXPECT_EQ(edge, request.window.end) << zone << length;
    }
  }
}

TEST(Trend, SpreadsRecordsOverShortSteps) {
  const Bill bill = bill_of({{.name_space = "a", .share = kWholeCard / 4, .busy = 0.5},
                             {.share = kWholeCard / 4 * 3, .busy = 0.5}},
                            {.window = hours(2), .trend = true}, tariff("prices: 48"));
  ASSERT_EQ(bill.trend->steps.size(), 24);
  EXPECT_NEAR(*bill.trend->steps[13].busy_gpu_hours, 0.5 / 12, 1e-9);
  EXPECT_EQ(bill.trend->bands.at(0).team, "a");
  EXPECT_NEAR(bill.trend->bands.at(0).cost[13], 1, 1e-6);
  const Trend::Cell cell = bill.trend->cards.at(0).cells[13];
  EXPECT_NEAR(cell.observed, 1, 1e-9);
  EXPECT_NEAR(cell.held, 0.25, 1e-9);
  EXPECT_NEAR(*cell.busy, 0.5, 1e-9);
}

TEST(Trend, KeepsTheFirstCards) {
  std::vector<Use> uses;
  for (int i = 299; i >= 0; --i) {
    uses.push_back({.card = {.uuid = fmt::format("GPU-{}", i), .index = std::to_string(i)}});
  }
  const Trend trend = *bill_of(uses, {.window = hours(4), .trend = true}, {}).trend;
  EXPECT_EQ(trend.cards_left_out, 44);
  EXPECT_EQ(trend.cards.at(255).card, "255");
  EXPECT_EQ(trend.cards.at(255).cells.at(0).observed, 1);
}

Result<Explanation> explain(const std::vector<Use>& uses, const std::string& name_space,
                            const std::string& pod) {
  const Tariff prices = tariff(
      "prices:\n- per_node_hour: 8\n- {per_gpu_hour: 3, from: 2026-10-05 03:00}\nteams: {t: a}");
  const ExplainRequest request{.window = hours(6), .name_space = name_space, .pod = pod};
  return run(must(ExplanationBuilder::create(request, prices)), uses);
}

TEST(Explanation, JoinsRecordsUntilSomethingChanges) {
  const Use early{.name_space = "a", .share = kWholeCard / 2, .when = hours(4)};
  Use again = early;
  again.when = {at("2026-10-05 04:00"), at("2026-10-05 04:30")};
  Use after_a_pause = early;
  after_a_pause.when = hours(1, "2026-10-05 05:00");
  const Explanation got =
      must(explain({after_a_pause, again, early, {.name_space = "a", .pod = "q"}}, "a", "p"));
  std::vector<std::string> stretches;
  stretches.reserve(got.stretches.size());
  for (const Stretch& stretch : got.stretches) {
    stretches.push_back(fmt::format("{} x {} x {} = {}", format_duration(stretch.interval.length()),
                                    stretch.share, to_decimal(*stretch.price, 0),
                                    cost(stretch.figures)));
  }
  EXPECT_THAT(stretches,
              ElementsAre("3h x 0.5 x 1 = 1.50", "1h 30m x 0.5 x 3 = 2.25", "1h x 0.5 x 3 = 1.50"));
  EXPECT_EQ(cost(got.total), "5.25");
  EXPECT_EQ(got.subject, "a/p");
  EXPECT_EQ(got.stretches[0].team_reason, "f:4: namespace is a");
  EXPECT_EQ(got.stretches[0].price_reason,
            "f:2: 8.00 USD per node-hour, divided by the node's 8 GPUs");
}

TEST(Explanation, SuggestsASubjectThatHeldSomething) {
  const std::vector<Use> uses = {{.name_space = "search", .pod = "ranker-0"}};
  EXPECT_THAT(explain(uses, "serach", "").error().hint, HasSubstr("Did you mean \"search\"?"));
  const Error error = explain(uses, "search", "ranker").error();
  EXPECT_EQ(error.kind, Error::Kind::bad_input);
  EXPECT_THAT(error.hint, HasSubstr("Did you mean \"ranker-0\"?"));
}

}  // namespace
}  // namespace gputally::billing::test
