#include "app/demo/cluster.h"

#include <utility>

#include "app/demo/fleet.h"
#include "app/demo/scraper.h"

namespace gputally::demo {
namespace {

class ObservedCluster final : public prometheus::Source {
 public:
  explicit ObservedCluster(Cluster cluster) : cluster_(std::move(cluster)) {}

  [[nodiscard]] Result<std::vector<prometheus::SeriesRef>> fetch(
      const std::vector<prometheus::Selector>& selectors, Interval range) const override {
    Scraper scraper(cluster_, selectors, range);
    KubeState kube_state(scraper);
    for (int index = 0; index < cluster_.node_count; ++index) {
      const Node node = cluster_.node(index, scraper.range());
      report_cards(node, cluster_.exported_labels, scraper);
      report_engines(node, scraper);
      kube_state.report_node(node);
    }
    kube_state.report_owners();
    kube_state.report_namespaces(cluster_.namespaces);
    scraper.add_constant(kSimulatedMetric, {}, {kAllTime});
    return std::move(scraper).series();
  }

 private:
  Cluster cluster_;
};

}  // namespace

std::unique_ptr<prometheus::Source> observe(Cluster cluster) {
  return std::make_unique<ObservedCluster>(std::move(cluster));
}

void name_pod(Pod& pod, int instance, int revision) {
  pod.owner = pod.workload;
  if (pod.controller == Controller::deployment) {
    pod.owner += "-" + Seed(pod.workload).with(revision).suffix(9);
  } else if (pod.controller == Controller::cron_job) {
    pod.owner += "-" + std::to_string(pod.listed.start.time_since_epoch() / kMinute);
  }

  pod.name = pod.owner;
  if (pod.controller == Controller::stateful_set) {
    pod.name += "-" + std::to_string(instance);
  } else if (pod.controller != Controller::none) {
    pod.name += "-" + Seed(pod.owner).with(instance).suffix(5);
  }
}

}  // namespace gputally::demo
