#include <fmt/core.h>
#include <fmt/format.h>

#include "app/queries/doctor_checks.h"
#include "base/render/numbers.h"

// What dcgm-exporter reports, and the settings that make it report more.
namespace gputally::queries {
namespace {

using records::Rule;
using records::Signal;
using Status = Finding::Status;

std::string set_variable(std::string_view assignment) {
  return fmt::format(
      "Set {} in dcgm-exporter's environment (dcgmExporter.env in the GPU Operator's values).",
      assignment);
}

void check_holders(const Examination& seen, Findings& findings) {
  const UsageSurvey& usage = seen.usage;
  const bool renamed = seen.series != nullptr && !seen.series->renamed_resources.empty();
  const double by_request = usage.whole_requested_hours + usage.shared_requested_hours;
  if (renamed && seen.matters(by_request)) {
    const std::string names = fmt::format("{}", fmt::join(seen.series->renamed_resources, ","));
    findings.push_back(
        {"resource-names", Status::improve,
         fmt::format("Pods request {}, which the exporter does not match to cards by default.",
                     names),
         fmt::format("{} are estimated from requests.", seen.hours(by_request)),
         set_variable("NVIDIA_RESOURCE_NAMES=" + names)});
  } else if (seen.matters(usage.whole_requested_hours)) {
    findings.push_back({"holders", Status::improve,
                        "The exporter does not name the pods on some cards that are requested.",
                        fmt::format("{} are estimated from requests, with no busy time per pod.",
                                    seen.hours(usage.whole_requested_hours)),
                        set_variable("DCGM_EXPORTER_KUBERNETES=true")});
  } else if (usage.hours_by(Rule::sole_holder) + usage.hours_by(Rule::measured_memory) > 0) {
    findings.push_back({"holders", Status::ok, "The exporter names the pods that hold cards."});
  }

  if (const double in_use = usage.hours_by(Rule::in_use); seen.matters(in_use)) {
    findings.push_back(
        {"unattributed", Status::problem,
         fmt::format("Cards were in use with no holder for {}.", seen.hours(in_use)),
         "They are on the unattributed line, and charged to no team.",
         usage.held_hours == 0
             ? set_variable("DCGM_EXPORTER_KUBERNETES=true")
             : "Find the cards with `report --by node,gpu`. Look there for a host process, or a "
               "pod that reaches them through NVIDIA_VISIBLE_DEVICES without a request."});
  }
}

void check_sharing(const Examination& seen, Findings& findings) {
  const UsageSurvey& usage = seen.usage;
  if (seen.matters(usage.shared_requested_hours)) {
    findings.push_back({"sharers", Status::improve,
                        "On shared cards the exporter names one pod at most.",
                        fmt::format("{} are estimated from requested replicas.",
                                    seen.hours(usage.shared_requested_hours)),
                        set_variable("KUBERNETES_VIRTUAL_GPUS=true") +
                            " From version 4.8.2 it then measures each pod's memory."});
  }
  if (const double by_replicas = usage.hours_by(Rule::replicas); seen.matters(by_replicas)) {
    findings.push_back(
        {"pod-memory", Status::improve,
         "Sharers are named, but their memory is a copy of the card's, or zero for all.",
         fmt::format("{} are estimated from replicas.", seen.hours(by_replicas)),
         "Run dcgm-exporter 4.8.2 or later with KUBERNETES_VIRTUAL_GPUS=true, set `hostPID: true` "
         "on its DaemonSet, and let its service account list pods."});
  } else if (usage.hours_by(Rule::measured_memory) > 0) {
    findings.push_back({"pod-memory", Status::ok, "Shared cards are split by measured memory."});
  }
}

void check_busy(const Examination& seen, Findings& findings) {
  const UsageSurvey& usage = seen.usage;
  const double blind = usage.observed_hours - usage.known_hours[Signal::busy];
  if (!seen.matters(blind)) {
    findings.push_back({"busy", Status::ok, "The cards report how busy they are."});
    return;
  }
  const bool mig = usage.mig_hours_without_busy > blind / 2;
  findings.push_back(
      {"busy", Status::improve,
       fmt::format("Busy time is missing, blank or out of range for {}.", seen.hours(blind)),
       "That time counts as neither busy nor idle.",
       mig ? "MIG instances need the line `DCGM_FI_PROF_GR_ENGINE_ACTIVE, gauge, Engine active` in "
             "the exporter's counters file."
           : "Keep the line `DCGM_FI_DEV_GPU_UTIL, gauge, Utilization` in the exporter's counters "
             "file; if it is there, upgrade the exporter, as old ones pass blank values on."});
}

void check_signals(const Examination& seen, Findings& findings) {
  constexpr std::pair<Signal, std::string_view> kSources[] = {
      {Signal::sm, "DCGM_FI_PROF_SM_ACTIVE"},
      {Signal::tensor, "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE"},
      {Signal::bandwidth, "DCGM_FI_PROF_DRAM_ACTIVE"},
      {Signal::memory, "DCGM_FI_DEV_FB_USED"},
      {Signal::memory, "DCGM_FI_DEV_FB_FREE"},
      {Signal::power, "DCGM_FI_DEV_POWER_USAGE"}};
  std::vector<std::string> lines;
  std::vector<std::string_view> missing;
  for (const auto& [signal, metric] : kSources) {
    if (seen.usage.known_hours[signal] > 0) continue;
    const telemetry::Field field = telemetry::card_metric(metric)->field;
    if (seen.series != nullptr && seen.series->fields.contains(field)) continue;
    if (missing.empty() || missing.back() != name_of(signal)) missing.push_back(name_of(signal));
    lines.push_back(fmt::format("`{}, gauge, {}`", metric, name_of(signal)));
  }
  if (missing.empty()) {
    findings.push_back({"activity", Status::ok,
                        "SM activity, tensor activity, bandwidth, memory and power are there."});
    return;
  }
  findings.push_back(
      {"activity", Status::improve, fmt::format("Not reported: {}.", fmt::join(missing, ", ")),
       "Shares are the same, but busy alone overstates how well a card is used; and without power, "
       "energy has no cost.",
       fmt::format("Add to the exporter's counters file: {}.", fmt::join(lines, ", "))});
}

}  // namespace

void check_exporter(const Examination& seen, Findings& findings) {
  const UsageSurvey& usage = seen.usage;
  if (usage.observed_hours == 0 && (seen.series == nullptr || seen.series->fields.empty())) {
    findings.push_back(
        {"exporter", Status::problem, "There are no dcgm-exporter series.",
         "Cards are inferred from nodes, every share is an estimate, and nothing is known of use.",
         "Have Prometheus scrape dcgm-exporter on port 9400. With the GPU Operator: --set "
         "dcgmExporter.serviceMonitor.enabled=true. Only NVIDIA cards are read."});
    return;
  }
  findings.push_back(
      {"exporter", Status::ok,
       fmt::format("{} on {} in {}: {}.", render::counted(seen.bill.gpus, "card"),
                   render::counted(std::ssize(usage.nodes), "node"),
                   render::counted(std::ssize(usage.clusters), "cluster"),
                   usage.models.empty() ? "model not reported" : some_of(usage.models))});
  check_holders(seen, findings);
  check_sharing(seen, findings);
  check_busy(seen, findings);
  check_signals(seen, findings);
}

}  // namespace gputally::queries
