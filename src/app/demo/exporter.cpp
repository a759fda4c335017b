#include <algorithm>
#include <memory>
#include <utility>

#include "app/demo/scraper.h"

namespace gputally::demo {
namespace {

struct Metric {
  std::string_view name;
  Gauge gauge;
};

constexpr Metric kMetrics[] = {
    {"DCGM_FI_DEV_GPU_UTIL", Gauge::busy_percent},
    {"DCGM_FI_DEV_FB_USED", Gauge::memory_used},
    {"DCGM_FI_DEV_FB_FREE", Gauge::memory_free},
    {"DCGM_FI_DEV_FB_RESERVED", Gauge::memory_reserved},
    {"DCGM_FI_DEV_POWER_USAGE", Gauge::watts},
    {"DCGM_FI_PROF_GR_ENGINE_ACTIVE", Gauge::engine_active},
    {"DCGM_FI_PROF_SM_ACTIVE", Gauge::sm_active},
    {"DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", Gauge::tensor_active},
    {"DCGM_FI_PROF_DRAM_ACTIVE", Gauge::dram_active},
};

using MeterRef = std::shared_ptr<const Meter>;

bool holds(const Pod& pod, int device) {
  return std::ranges::find(pod.devices, device) != pod.devices.end();
}

std::vector<Use> uses_of(const Node& node, int device) {
  std::vector<Use> uses;
  for (const Pod& pod : node.pods) {
    if (holds(pod, device)) uses.push_back(pod.use());
  }
  for (const Stray& stray : node.strays) {
    if (stray.device == device) uses.push_back({stray.time, stray.load, Seed(node.name)});
  }
  return uses;
}

// Power is measured for the whole card, and every MIG instance repeats it.
std::vector<Use> uses_of_mig_card(const Node& node, int card) {
  std::vector<Use> uses;
  for (int index = 0; const Device& instance : node.mig_instances) {
    for (Use use : uses_of(node, index++)) {
      use.reach = instance.mig_slices / 7.0;
      if (instance.card == card) uses.push_back(use);
    }
  }
  return uses;
}

// The series of one card or MIG instance.
class DeviceReport {
 public:
  DeviceReport(const Node& node, int index, bool exported_labels, Scraper& scraper)
      : node_(node),
        device_(node.mig_instances.empty() ? Device{.card = index} : node.mig_instances[index]),
        seed_(Seed(node.name).with(device_.card)),
        exported_labels_(exported_labels),
        scraper_(scraper),
        labels_(own_labels()) {
    Hardware hardware = node.hardware;
    if (is_mig()) {
      hardware.memory_mib = device_.mig_memory_mib;
      hardware.reserved_mib = 0;
    }
    meter_ = meter_for(hardware, uses_of(node, index));
    power_ = is_mig() ? meter_for(node.hardware, uses_of_mig_card(node, device_.card)) : meter_;

    std::vector<Interval> held;
    for (const Pod& pod : node.pods) {
      if (!holds(pod, index)) continue;
      holders_.push_back(&pod);
      held.push_back(pod.held);
    }
    unheld_ = without({kAllTime}, united(std::move(held)));
  }

  void report(const Metric& metric) const {
    if (is_mig() && metric.gauge == Gauge::busy_percent) return;
    if (node_.per_pod_values &&
        (metric.gauge == Gauge::busy_percent || metric.gauge == Gauge::memory_used)) {
      report_each_pod(metric);
    } else {
      report_copies(metric);
    }
  }

 private:
  // The device's value, once for each holder, or without pod labels while it has none.
  void report_copies(const Metric& metric) const {
    const MeterRef& meter = metric.gauge == Gauge::watts ? power_ : meter_;
    add(metric, labels_, unheld_, meter);
    for (const Pod* pod : holders_) {
      add(metric, labels_naming(*pod), {pod->held}, meter);
    }
  }

  // The device's value without pod labels, beside each holder's own.
  void report_each_pod(const Metric& metric) const {
    add(metric, labels_, {kAllTime}, meter_);
    for (const Pod* pod : holders_) {
      add(metric, joined(labels_naming(*pod), {{"pod_uid", pod->seed().uuid()}}), {pod->held},
          meter_for(node_.hardware, {pod->use()}));
    }
  }

  void add(const Metric& metric, const Labels& labels, const Intervals& when,
           const MeterRef& meter) const {
    const auto read = [meter, gauge = metric.gauge](auto times, auto values) {
      meter->read(gauge, times, values);
    };
    scraper_.add(metric.name, labels, without(clipped(when, node_.life), node_.exporter_down), read,
                 node_.scrape_offset);
  }

  [[nodiscard]] bool is_mig() const { return !device_.mig_profile.empty(); }

  [[nodiscard]] MeterRef meter_for(const Hardware& hardware, std::vector<Use> uses) const {
    return std::make_shared<const Meter>(Meter{hardware, seed_, std::move(uses)});
  }

  [[nodiscard]] Labels own_labels() const {
    const std::string card = std::to_string(device_.card);
    Labels labels = {{"gpu", card},
                     {"UUID", "GPU-" + seed_.uuid()},
                     {"device", "nvidia" + card},
                     {"modelName", std::string(node_.hardware.model)},
                     {"Hostname", node_.name}};
    if (is_mig()) {
      labels.push_back({"GPU_I_PROFILE", std::string(device_.mig_profile)});
      labels.push_back({"GPU_I_ID", std::to_string(device_.mig_id)});
    }
    if (exported_labels_) {
      labels.push_back({"namespace", "gpu-operator"});
      labels.push_back({"pod", "nvidia-dcgm-exporter-" + Seed(node_.name).suffix(5)});
      labels.push_back({"container", "nvidia-dcgm-exporter"});
    }
    return labels;
  }

  [[nodiscard]] Labels labels_naming(const Pod& pod) const {
    const std::string prefix = exported_labels_ ? "exported_" : "";
    return joined(labels_, {{prefix + "namespace", pod.name_space},
                            {prefix + "pod", pod.name},
                            {prefix + "container", "main"},
                            {"vgpu", node_.replicas > 1 ? std::to_string(pod.replica) : ""}});
  }

  const Node& node_;
  Device device_;
  Seed seed_;
  bool exported_labels_;
  Scraper& scraper_;
  Labels labels_;
  MeterRef meter_;
  MeterRef power_;
  std::vector<const Pod*> holders_;
  Intervals unheld_;
};

}  // namespace

void report_cards(const Node& node, bool exported_labels, Scraper& scraper) {
  std::vector<Metric> wanted;
  for (const Metric& metric : kMetrics) {
    if (scraper.wants(metric.name)) wanted.push_back(metric);
  }
  if (wanted.empty()) return;

  const auto devices = node.mig_instances.empty() ? node.cards : std::ssize(node.mig_instances);
  for (int index = 0; index < devices; ++index) {
    const DeviceReport device(node, index, exported_labels, scraper);
    for (const Metric& metric : wanted) {
      device.report(metric);
    }
  }
}

std::vector<std::string_view> exporter_metrics() {
  std::vector<std::string_view> names;
  for (const Metric& metric : kMetrics) {
    names.push_back(metric.name);
  }
  return names;
}

}  // namespace gputally::demo
