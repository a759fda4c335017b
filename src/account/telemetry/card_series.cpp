#include "account/telemetry/card_series.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/core/text.h"

namespace gputally::telemetry {
namespace {

// Set by the exporter or by common scrape configurations, so not the holder's.
constexpr std::string_view kReservedLabels[] = {
    "cluster",       "container", "container_name", "device", "endpoint",
    "gpu",           "hostname",  "instance",       "job",    "modelname",
    "namespace",     "node",      "pci_bus_id",     "pod",    "pod_name",
    "pod_namespace", "pod_uid",   "service",        "uuid",   "vgpu"};
constexpr std::string_view kReservedPrefixes[] = {"dcgm_", "dra_",        "exported_",
                                                  "gpu_",  "kubernetes_", "prometheus"};

bool names_the_exporter(std::string_view name) {
  return name.contains("dcgm") && name.contains("exporter");
}

// The pods of a DaemonSet differ only in their last five letters.
PodName family_of(PodName pod) {
  constexpr std::size_t kSuffix = 5;
  const std::size_t dash = pod.name.rfind('-');
  const bool generated = dash != std::string_view::npos && pod.name.size() - dash == kSuffix + 1;
  return generated ? PodName{pod.name_space, pod.name.substr(0, dash)} : pod;
}

PodName plain_pod(const prometheus::SeriesName& name) {
  return {first_label(name, {"namespace"}), first_label(name, {"pod"})};
}

void find_agents_pods(const prometheus::SeriesName& name, CardSeries& card) {
  card.exporter = plain_pod(name);
  card.holder = {name.label("holder_namespace"), name.label("holder_pod")};
  card.holder_uid = name.label("holder_pod_uid");
  if (card.holder.empty() && !card.holder_uid.empty()) {
    card.holder = {"unknown", card.holder_uid};
    card.joined = false;
  }
}

void find_exporters_pods(const prometheus::SeriesName& name, CardSeries& card) {
  const PodName plain = plain_pod(name);
  const PodName renamed{first_label(name, {"exported_namespace", "pod_namespace", "namespace"}),
                        first_label(name, {"exported_pod", "pod_name"})};
  card.holder_uid = name.label("pod_uid");
  if (!renamed.empty() && renamed.name != plain.name) {
    card.exporter = plain;
    if (!names_the_exporter(renamed.name)) card.holder = renamed;
    return;
  }
  const std::string_view container = first_label(name, {"container"});
  const std::string_view job = first_label(name, {"job"});
  const bool is_exporter = names_the_exporter(plain.name) || names_the_exporter(container) ||
                           (container == "exporter" && job.contains("dcgm")) ||
                           (plain.name == card.host && !job.empty());
  (is_exporter ? card.exporter : card.holder) = plain;
}

// "1c.3g.40gb" and "1g.10gb+me" are the GPU instances "3g.40gb" and "1g.10gb".
std::string_view instance_profile(std::string_view profile) {
  if (profile.size() > 3 && profile.substr(1, 2) == "c.") profile.remove_prefix(3);
  return profile.substr(0, profile.find('+'));
}

Result<CardSeries> describe(const prometheus::SeriesRef& series) {
  const prometheus::SeriesName& name = series->name();
  CardSeries card{
      .series = series,
      .metric = card_metric(name.metric),
      .uuid = std::string(first_label(name, {"UUID", "gpu_uuid"})),
      .index = first_label(name, {"gpu"}),
      .model = first_label(name, {"modelName", "gpu_model"}),
      .host = first_label(name, {"Hostname", "node", "kubernetes_node"}),
      .instance = first_label(name, {"GPU_I_ID"}),
      .profile = instance_profile(first_label(name, {"GPU_I_PROFILE"})),
      .replica = first_label(name, {"vgpu"}),
  };
  if (card.uuid.empty()) {
    if (card.host.empty() || card.index.empty()) {
      return bad_input(
          fmt::format("{} does not say which card it is about", name.to_string()),
          "Use the exporter's raw series, with their UUID label, and not a sum or average.");
    }
    card.uuid = fmt::format("{}/{}", card.host, card.index);
  }
  // Azure's managed Prometheus stores values in lower case.
  if (card.uuid.starts_with("gpu-")) card.uuid.replace(0, 3, "GPU");
  if (card.metric->from_agent()) {
    find_agents_pods(name, card);
  } else {
    find_exporters_pods(name, card);
  }
  return card;
}

}  // namespace

Result<std::vector<CardSeries>> describe_card_series(
    const std::vector<prometheus::SeriesRef>& series) {
  std::vector<CardSeries> described;
  std::set<PodName> exporters;
  for (const prometheus::SeriesRef& one : series) {
    described.push_back(TRY(describe(one)));
    if (!described.back().exporter.empty()) exporters.insert(family_of(described.back().exporter));
  }
  for (CardSeries& card : described) {
    // An exporter of any name gives itself away on held cards, where it stands beside the holder.
    if (!card.metric->from_agent() && card.exporter.empty() &&
        exporters.contains(family_of(card.holder))) {
      card.exporter = std::exchange(card.holder, {});
    }
    card.own = card.holder.empty() && card.replica.empty();
    if (is_reservation_pod(card.holder)) card.holder = {};
  }
  return described;
}

bool is_reservation_pod(PodName pod) {
  return pod.name_space == "kai-resource-reservation" || pod.name_space == "runai-reservation";
}

bool is_gpu_daemon(PodName pod) {
  return pod.name.contains("mps-control-daemon") || pod.name.starts_with("nvidia-dcgm") ||
         names_the_exporter(pod.name) || is_reservation_pod(pod);
}

records::Labels holder_labels(const CardSeries& series) {
  constexpr std::string_view kClashPrefix = "pod_label_";
  records::Labels labels;
  for (const prometheus::Label& label : series.series->name().labels) {
    const std::string lowered = lower_case(label.name);
    const auto starts_it = [&](std::string_view prefix) { return lowered.starts_with(prefix); };
    if (std::ranges::find(kReservedLabels, lowered) != std::end(kReservedLabels) ||
        std::ranges::any_of(kReservedPrefixes, starts_it) || names_the_exporter(label.value)) {
      continue;
    }
    const std::size_t skipped = starts_it(kClashPrefix) ? kClashPrefix.size() : 0;
    labels[records::label_key(label.name.substr(skipped))] = label.value;
  }
  return labels;
}

}  // namespace gputally::telemetry
