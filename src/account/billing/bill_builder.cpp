#include "account/billing/bill_builder.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "account/billing/item_builder.h"
#include "account/billing/trend_builder.h"
#include "account/billing/trend_steps.h"

namespace gputally::billing {
namespace {

using records::Kind;

struct Route {
  Tally* row = nullptr;
  Charge* charge = nullptr;
  TrendBuilder::Route trend;
};

bool is_held(Kind kind) {
  return kind == Kind::held || kind == Kind::trespass;
}

std::optional<Money> held_cost(const Bill& bill) {
  if (!bill.has_prices) return std::nullopt;
  Money sum;
  for (const Row& row : bill.rows) {
    if (!is_held(row.kind)) continue;
    if (!row.figures.cost) return std::nullopt;
    sum.nanos += row.figures.cost->nanos;
  }
  return sum;
}

// Within a kind: by falling cost, then rows without a cost by falling hours.
bool comes_before(const Row& a, const Row& b) {
  return std::tie(a.kind, b.figures.cost, b.figures.gpu_hours, a.key) <
         std::tie(b.kind, a.figures.cost, a.figures.gpu_hours, b.key);
}

}  // namespace

struct BillBuilder::State {
  State(const BillRequest& request, Grouping fields, Tariff tariff)
      : grouping(std::move(fields)),
        assessor(assessment_for(request, grouping), std::move(tariff)),
        router(assessor) {
    if (!request.trend) return;
    const auto steps = request.snapshot ? std::vector{request.window}
                                        : trend_steps(request.window, assessor.tariff().calendar);
    trend.emplace(steps, assessor.measure(), assessor.filter().active());
  }

  Route route_for(const records::Line& line, const Terms& terms) {
    Tally& row = rows[grouping.key_of(line, terms, day)];
    Route route{&row, &row.charges[terms.quote], {}};
    if (trend) route.trend = trend->route_for(line, terms);
    return route;
  }

  void add(const records::Record& record, const Route& route) {
    const Measure measure = assessor.measure();
    route.row->add(record, measure);
    route.charge->add(record, measure);
    if (!record.line->exclusive) shared_activity.add(record, measure);
    if (trend) trend->add(record, route.trend);
  }

  Grouping grouping;
  Assessor assessor;
  LineRouter<Route> router;
  std::string day;  // Of the period being added, where rows are by day.
  std::map<RowKey, Tally> rows;
  ActivitySums shared_activity;  // No row's own, yet part of the fleet's.
  std::optional<TrendBuilder> trend;
};

Result<BillBuilder> BillBuilder::create(const BillRequest& request, Tariff tariff) {
  TRY(check_window(request.window));
  Grouping grouping = TRY(Grouping::parse(request.by, tariff.pools.label));
  return BillBuilder(std::make_unique<State>(request, std::move(grouping), std::move(tariff)));
}

BillBuilder::BillBuilder(std::unique_ptr<State> state) : state_(std::move(state)) {}
BillBuilder::BillBuilder(BillBuilder&& other) noexcept = default;
BillBuilder& BillBuilder::operator=(BillBuilder&& other) noexcept = default;
BillBuilder::~BillBuilder() = default;

records::UsageRequest BillBuilder::usage_request() const {
  return state_->assessor.usage_request();
}

Result<void> BillBuilder::add(const records::Period& period) {
  State& state = *state_;
  if (state.grouping.daily()) state.day = state.assessor.day_of(period);
  return state.router.route(
      period,
      [&](const records::LineRef& line, const Terms& terms) {
        return state.route_for(*line, terms);
      },
      [&](const records::Record& record, const Route& route) { state.add(record, route); });
}

Result<Bill> BillBuilder::finish() {
  State& state = *state_;
  const Tariff& tariff = state.assessor.tariff();
  Tally total;
  records::TotalGpuTime held = 0;
  std::vector<const Tally*> parts;
  for (const auto& [key, tally] : state.rows) {
    total.add(tally);
    if (is_held(key.kind)) held += tally.time();
    parts.push_back(&tally);
  }
  if (!state.assessor.filter().active()) total.activity.add(state.shared_activity);
  const Settlement settlement = TRY(settle(parts, total, tariff));

  Bill bill{.scope = state.assessor.scope(total),
            .by = state.grouping.names(),
            .gpus = state.assessor.fleet().gpus(),
            .total = settlement.total,
            .held_gpu_hours = records::gpu_hours(held),
            .has_prices = !tariff.prices.empty()};
  bill.rows.reserve(state.rows.size());
  for (const auto& [key, tally] : state.rows) {
    bill.rows.push_back({key.kind, key.values, settlement.parts[bill.rows.size()]});
  }
  std::ranges::sort(bill.rows, comes_before);
  bill.held_cost = held_cost(bill);
  if (state.trend) bill.trend = state.trend->finish(bill.scope);
  return bill;
}

}  // namespace gputally::billing
