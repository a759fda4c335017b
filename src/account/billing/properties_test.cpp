#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "account/billing/explanation_builder.h"
#include "account/billing/test_usage.h"

namespace gputally::billing::test {
namespace {

using Random = std::mt19937_64;
constexpr int kSeeds = 25;

// Across the end of a month, a new price and a change of team.
Interval window() {
  return hours(12, "2026-10-31 18:00");
}

Tariff random_tariff(Random& random) {
  const auto amount = [&] { return fmt::format("{}.{:04}", random() % 900, random() % 10000); };
  return tariff(fmt::format(R"(
currency: {}
prices:
- {{per_node_hour: {}}}
- {{model: T4, per_gpu_month: {}, per_kwh: 0.173}}
- {{model: H100, purchase_per_node: 250001, months: 7, purchased: 2026-04-11}}
- {{model: H100, per_gpu_hour: {}, from: 2026-11-01 02:20}}
teams:
- {{name: early, namespace: [n0, n1], until: 2026-10-31 21:45}}
- {{name_from: namespace, namespace: "n[0-2]"}}
)",
                            std::array{"USD", "JPY", "KWD"}[random() % 3], amount(), amount(),
                            amount()));
}

std::vector<Use> random_uses(Random& random) {
  const auto number = [&](std::int64_t below) {
    return static_cast<std::int64_t>(random() % below);
  };
  std::vector<Use> uses = {{.name_space = "n0"}};
  for (int i = 0; i < 30; ++i) {
    Use use{.name_space = number(4) == 0 ? "" : fmt::format("n{}", number(4)),
            .pod = fmt::format("p{}", number(5)),
            .card = {.uuid = fmt::format("GPU-{}", i), .model = number(2) == 0 ? "T4" : "H100"},
            .node = {.cluster = fmt::format("c{}", number(2)),
                     .name = fmt::format("node{}", number(3)),
                     .cards = static_cast<int>(1 + number(7))},
            .share = number(3) == 0 ? records::kWholeCard : number(records::kWholeCard),
            .estimated = number(5) == 0,
            .busy = static_cast<float>(number(100)) / 100,
            .watts = static_cast<float>(number(700))};
    if (number(5) == 0) use.card = {.ordinal = static_cast<int>(1 + number(8))};
    use.when.start = window().start + Duration{number(10 * kHour.count())};
    use.when.end = use.when.start + Duration{1 + number(10 * kHour.count())};
    uses.push_back(use);
  }
  return uses;
}

std::string all_of(const Figures& figures) {
  std::string text = fmt::format("{} {} {} {} {}", figures.gpu_hours, figures.estimated_gpu_hours,
                                 figures.busy_gpu_hours.value_or(-1),
                                 figures.kilowatt_hours.value_or(-1), cost(figures, 9));
  for (const std::optional<double>& mean : figures.activity) {
    text += fmt::format(" {}", mean.value_or(-1));
  }
  return text;
}

std::vector<std::string> all_of(const Bill& bill) {
  std::vector<std::string> texts = rows(bill);
  for (const Row& row : bill.rows) {
    texts.push_back(all_of(row.figures));
  }
  texts.push_back(fmt::format("{} {}", bill.gpus, all_of(bill.total)));
  texts.insert(texts.end(), bill.scope.warnings.begin(), bill.scope.warnings.end());
  return texts;
}

// The same usage: each record cut in two, on new objects, in another order.
void scramble(records::Period& period, Random& random) {
  std::vector<records::Record> pieces;
  for (const records::Record& record : period.records) {
    const auto [start, end] = record.interval;
    const std::int64_t length = record.interval.length().count();
    const Instant cut = start + Duration{random() % length};
    for (const Interval part : {Interval{start, cut}, Interval{cut, end}}) {
      if (part.empty()) continue;
      records::Record piece = record;
      piece.line = std::make_shared<records::Line>(*record.line);
      piece.interval = part;
      for (records::Amounts& amounts : piece.amounts) {
        for (std::int64_t* amount : {&amounts.time, &amounts.busy, &amounts.millijoules}) {
          *amount = *amount / length * part.length().count();
        }
      }
      for (records::Reading& reading : piece.readings) {
        reading.known = std::min(reading.known, part.length());
      }
      pieces.push_back(piece);
    }
  }
  std::ranges::shuffle(pieces, random);
  period.records = pieces;
}

template <class Builder>
auto run_scrambled(Builder builder, const std::vector<Use>& uses, Random& random) {
  for (records::Period& period : periods(uses, builder.usage_request())) {
    scramble(period, random);
    must(builder.add(period));
  }
  return must(builder.finish());
}

TEST(Properties, RowsSumToTheSameTotalHoweverTheyAreGrouped) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    Random random(seed);
    const Tariff prices = random_tariff(random);
    const std::vector<Use> uses = random_uses(random);
    const Figures total = bill_of(uses, {.window = window()}, prices).total;
    for (const char* by : {"team", "pod,gpu", "cluster,node,model", "day,workload", "label:x"}) {
      const Bill bill = bill_of(uses, {.window = window(), .by = {by}}, prices);
      Money sum;
      for (const Row& row : bill.rows) {
        sum.nanos += row.figures.cost.value().nanos;
      }
      EXPECT_EQ(to_decimal(sum, 9), cost(total, 9)) << seed << by;
      EXPECT_EQ(all_of(bill.total), all_of(total)) << seed << by;
    }
  }
}

TEST(Properties, SplittingAndReorderingRecordsChangesNothing) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    Random random(seed);
    const Tariff prices = random_tariff(random);
    const std::vector<Use> uses = random_uses(random);
    const BillRequest request{.window = window(), .by = {"team", "model"}, .signals = true};
    EXPECT_EQ(all_of(run_scrambled(must(BillBuilder::create(request, prices)), uses, random)),
              all_of(bill_of(uses, request, prices)))
        << seed;
  }
}

TEST(Properties, AnExplanationAddsUpToItsBill) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    Random random(seed);
    const Tariff prices = random_tariff(random);
    const std::vector<Use> uses = random_uses(random);
    const ExplainRequest request{.window = window(), .name_space = "n0"};
    const Explanation plain = must(run(must(ExplanationBuilder::create(request, prices)), uses));
    const Explanation scrambled =
        run_scrambled(must(ExplanationBuilder::create(request, prices)), uses, random);
    ASSERT_EQ(scrambled.stretches.size(), plain.stretches.size()) << seed;
    Money sum;
    for (std::size_t i = 0; i < plain.stretches.size(); ++i) {
      EXPECT_EQ(all_of(scrambled.stretches[i].figures), all_of(plain.stretches[i].figures)) << seed;
      sum.nanos += plain.stretches[i].figures.cost.value().nanos;
    }
    const Bill bill = bill_of(uses, {.window = window(), .namespaces = {"n0"}}, prices);
    EXPECT_EQ(all_of(plain.total), all_of(bill.total)) << seed;
    EXPECT_EQ(to_decimal(sum, 9), cost(bill.total, 9)) << seed;
  }
}

}  // namespace
}  // namespace gputally::billing::test
