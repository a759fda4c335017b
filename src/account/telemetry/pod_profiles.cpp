#include <algorithm>
#include <set>

#include "account/telemetry/pod_history.h"
#include "base/core/text.h"

namespace gputally::telemetry {
namespace {

struct Owner {
  std::string_view kind;
  std::string_view name;

  // kube-state-metrics wrote "<none>" before 2.8.
  [[nodiscard]] bool empty() const { return name.empty() || name == "<none>"; }
  bool operator==(const Owner&) const = default;
};

Owner owner_on(const prometheus::SeriesName& series) {
  if (series.metric == kube::kPodInfo) {
    return {series.label("created_by_kind"), series.label("created_by_name")};
  }
  return {series.label("owner_kind"), series.label("owner_name")};
}

// The series that name an owner; of several owners, the controller is the one that counts.
SeriesList naming_an_owner(SeriesList series) {
  std::erase_if(series, [](const auto* one) { return owner_on(one->name()).empty(); });
  const auto is_bystander = [](const prometheus::Series* one) {
    return one->name().label("owner_is_controller") == "false";
  };
  if (!std::ranges::all_of(series, is_bystander)) std::erase_if(series, is_bystander);
  return series;
}

// A ReplicaSet gives way to its Deployment, and a Job to its CronJob.
Owner topmost(Owner owner, std::string_view name_space, const KubeSeries& cluster) {
  const bool replica_set = equal_ignoring_case(owner.kind, "ReplicaSet");
  if (!replica_set && !equal_ignoring_case(owner.kind, "Job")) return owner;
  const auto& owners = replica_set ? cluster.replica_set_owners : cluster.job_owners;
  const auto found = owners.find({name_space, owner.name});
  if (found == owners.end()) return owner;
  const SeriesList above = naming_an_owner(found->second);
  return above.empty() ? owner : owner_on(above.front()->name());
}

Result<Timeline<Owner>> workloads(PodName name, const KubeSeries& cluster, Interval range) {
  const PodSeries& series = cluster.pods.at(name);
  SeriesList owned = naming_an_owner(series.info);
  if (owned.empty()) owned = naming_an_owner(series.owner);
  return newest_of(owned, range, [&](const prometheus::SeriesName& one, double /*value*/) {
    return topmost(owner_on(one), name.name_space, cluster);
  });
}

// The labels that the exporter copied from the pod, for clusters where kube-state-metrics has none.
Result<Timeline<records::Labels>> copied_labels(const PodSeries& pod, Interval range) {
  std::map<const prometheus::SeriesName*, records::Labels> by_series;
  std::set<records::Labels> distinct;
  SeriesList series;
  for (const CardSeries* card : pod.named_on) {
    distinct.insert(by_series[&card->series->name()] = holder_labels(*card));
    series.push_back(card->series.get());
  }
  if (distinct.empty()) return Timeline<records::Labels>{};
  // Labels that never change need no samples read.
  if (distinct.size() == 1) return timeline_of({kAllTime}, *distinct.begin());
  return newest_of(series, range, [&](const prometheus::SeriesName& name, double /*value*/) {
    return by_series.at(&name);
  });
}

Result<Timeline<records::Labels>> pod_labels(const PodSeries& pod, Interval range) {
  Timeline<records::Labels> labels = TRY(labels_over_time(pod.labels, range));
  std::erase_if(labels, [](const Span<records::Labels>& span) { return span.value.empty(); });
  if (labels.empty()) return copied_labels(pod, range);
  return labels;
}

}  // namespace

Result<Timeline<PodRef>> pod_profiles(PodName name, const KubeSeries& cluster,
                                      const Timeline<records::Labels>& namespace_labels,
                                      Interval range) {
  const auto owners = stretched(TRY(workloads(name, cluster, range)), kLabelReach);
  const auto labels = stretched(TRY(pod_labels(cluster.pods.at(name), range)), kLabelReach);
  Cursor in_owners(owners);
  Cursor in_labels(labels);
  Cursor in_namespace(namespace_labels);

  Timeline<PodRef> profiles;
  for (Sweep sweep; sweep.going(); sweep.advance()) {
    const Owner* owner = sweep.read(in_owners);
    const records::Labels* own = sweep.read(in_labels);
    const records::Labels* inherited = sweep.read(in_namespace);
    records::Pod pod{
        .name_space = std::string(name.name_space),
        .name = std::string(name.name),
        .workload_kind = std::string(owner != nullptr ? owner->kind : "Pod"),
        .workload_name = std::string(owner != nullptr ? owner->name : name.name),
        .labels = own != nullptr ? *own : records::Labels{},
        .namespace_labels = inherited != nullptr ? *inherited : records::Labels{},
    };
    const bool unchanged = !profiles.empty() && *profiles.back().value == pod;
    append(
        profiles, sweep.step(),
        unchanged ? profiles.back().value : std::make_shared<const records::Pod>(std::move(pod)));
  }
  return profiles;
}

}  // namespace gputally::telemetry
