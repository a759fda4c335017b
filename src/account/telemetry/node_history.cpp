#include "account/telemetry/node_history.h"

namespace gputally::telemetry {
namespace {

// Far above any node, and low enough that a wild sample cannot conjure millions of cards.
constexpr double kMostCapacity = 100'000;

Listing joined(Listing a, Listing b) {
  a.labels.merge(b.labels);
  a.capacity.merge(b.capacity);
  a.hami = a.hami || b.hami;
  return a;
}

Result<Timeline<Listing>> capacity_over_time(std::string_view resource_name,
                                             const SeriesList& series, Interval range) {
  const auto resource = GpuResource::parse(resource_name);
  return newest_of(series, range, [&](const prometheus::SeriesName& /*name*/, double amount) {
    Listing listing{.hami = !resource && resource_name != "cpu" && amount > 0};
    if (resource && amount > 0 && amount <= kMostCapacity) listing.capacity[*resource] = amount;
    return listing;
  });
}

}  // namespace

Result<NodeHistory> node_history(const NodeSeries& series, Interval range) {
  const Timeline<records::Labels> labels = TRY(labels_over_time(series.labels, range));
  const Timeline<NodeIdentity> providers =
      TRY(newest_of(series.info, range, [](const prometheus::SeriesName& name, double /*value*/) {
        return NodeIdentity{.provider_id = std::string(name.label("provider_id"))};
      }));

  NodeHistory node;
  Timeline<NodeIdentity> labelled;
  for (const Span<records::Labels>& span : labels) {
    node.listing.push_back({span.time, {.labels = span.value}});
    labelled.push_back({span.time, {.labels = span.value}});
  }
  node.listing = overlaid(std::move(node.listing), timeline_of(extent_of(providers), Listing{}));
  for (const auto& [resource, capacity] : series.capacity) {
    Timeline<Listing> offered = TRY(capacity_over_time(resource, capacity, range));
    node.listing = merged(std::move(node.listing), std::move(offered), joined);
  }
  node.identity = merged(stretched(providers, kLabelReach), stretched(labelled, kLabelReach),
                         [](const NodeIdentity& provider, const NodeIdentity& with_labels) {
                           return NodeIdentity{provider.provider_id, with_labels.labels};
                         });
  return node;
}

}  // namespace gputally::telemetry
