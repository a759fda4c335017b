#include "account/billing/item_builder.h"

#include <algorithm>

namespace gputally::billing {
namespace {

Grouping finer(Grouping rows, Grain grain) {
  using enum Grouping::Source;
  for (const auto source : {pool, team, name_space, workload, cluster, model, node, provider_id}) {
    rows.add(source);
  }
  if (grain == Grain::pod) {
    rows.add(pod);
    rows.add(gpu);
  }
  return rows;
}

Result<Item> item_of(const RowKey& key, const Tally& tally) {
  Item item{.kind = key.kind,
            .time = tally.time(),
            .estimated = tally.estimated,
            .activity = tally.activity,
            .millijoules = tally.millijoules(),
            .exact = TRY(tally.cost()).value_or(0)};
  for (const std::optional<std::string>& value : key.values) {
    item.key.push_back(value.value_or(""));
  }
  return item;
}

void share_out(std::optional<Money> cost, std::span<Item> items, const Currency& currency) {
  std::vector<Claim> claims;
  for (Item& item : items) {
    item.cost.reset();
    claims.push_back({&item, item.exact});
  }
  if (!cost) return;
  const std::vector<Money> shares = divide_among(*cost, claims, currency);
  for (std::size_t i = 0; i < items.size(); ++i) {
    items[i].cost = shares[i];
  }
}

}  // namespace

Assessment assessment_for(const BillRequest& request, const Grouping& grouping) {
  const bool signals = request.signals || request.trend;
  return {.window = request.window,
          .snapshot = request.snapshot,
          .measure = {request.basis, signals ? records::Detail::signals : records::Detail::busy},
          .filter = Filter(request.namespaces, request.teams),
          .daily = grouping.daily(),
          .grouped_labels = grouping.labels()};
}

ItemBuilder::ItemBuilder(const BillRequest& request, const Grouping& rows, Grain grain,
                         Tariff tariff)
    : row_fields_(rows.names().size()),
      grouping_(finer(rows, grain)),
      assessor_(assessment_for(request, rows), std::move(tariff)),
      router_(assessor_) {}

Result<void> ItemBuilder::add(const records::Period& period) {
  const std::string day = grouping_.daily() ? assessor_.day_of(period) : "";
  const Measure measure = assessor_.measure();
  return router_.route(
      period,
      [&](const records::LineRef& line, const Terms& terms) {
        Tally& item = tallies_[grouping_.key_of(*line, terms, day)];
        return Route{&item, &item.charges[terms.quote]};
      },
      [&](const records::Record& record, const Route& route) {
        route.item->add(record, measure);
        route.charge->add(record, measure);
      });
}

Result<Items> ItemBuilder::finish() {
  // Keys start with the row's, so a row's items stand together, and rows come in the bill's order.
  Items result{.fields = grouping_.names()};
  std::vector<Item>& items = result.items;
  std::vector<Tally> rows;
  std::vector<std::size_t> starts;
  Tally total;
  for (const auto& [key, tally] : tallies_) {
    Item item = TRY(item_of(key, tally));
    const bool same_row =
        !items.empty() && items.back().kind == item.kind &&
        std::equal(item.key.begin(), item.key.begin() + static_cast<std::ptrdiff_t>(row_fields_),
                   items.back().key.begin());
    if (!same_row) {
      rows.emplace_back();
      starts.push_back(items.size());
    }
    rows.back().add(tally);
    total.add(tally);
    items.push_back(std::move(item));
  }
  starts.push_back(items.size());

  std::vector<const Tally*> parts;
  parts.reserve(rows.size());
  for (const Tally& row : rows) {
    parts.push_back(&row);
  }
  const Tariff& tariff = assessor_.tariff();
  const Settlement settlement = TRY(settle(parts, total, tariff));
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const auto own = std::span(items).subspan(starts[row], starts[row + 1] - starts[row]);
    share_out(settlement.parts[row].cost, own, tariff.currency);
  }
  return result;
}

}  // namespace gputally::billing
