#include <fmt/core.h>
#include <fmt/format.h>

#include "app/queries/doctor_checks.h"

// What dcgm-exporter and the agent report, and the settings that make them report more.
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

// Whether advice on the exporter's settings would be beside the point.
bool only_agent(const UsageSurvey& usage) {
  return usage.agent_hours > 0 && usage.exporter_hours == 0;
}

void check_agent(const Examination& seen, Findings& findings) {
  const UsageSurvey& usage = seen.usage;
  if (only_agent(usage)) {
    findings.push_back({"agent", Status::ok, "The agent reports " + describe_fleet(seen)});
  } else if (usage.agent_hours > 0) {
    findings.push_back({"agent", Status::ok,
                        fmt::format("The agent reports on {}.", seen.hours(usage.agent_hours))});
  }
  if (usage.trespassers.empty()) return;
  findings.push_back(
      {"trespass", Status::problem,
       fmt::format("Pods used cards that they were never given: {}.", some_of(usage.trespassers)),
       fmt::format("They pay for {} as trespass, and take memory that the scheduler has promised "
                   "to others.",
                   seen.hours(usage.trespass_hours)),
       "`gputally audit` says how each pod reaches the cards, and how to stop it."});
}

std::string fix_for_unattributed(const UsageSurvey& usage) {
  if (usage.agent_hours > 0) {
    return "Find the cards with `report --by node,gpu`. On their nodes, `gputally-agent snapshot` "
           "lists the processes that belong to no pod.";
  }
  const std::string first_step =
      usage.held_hours == 0
          ? set_variable("DCGM_EXPORTER_KUBERNETES=true")
          : "Find the cards with `report --by node,gpu`. Look there for a host process, or a "
            "pod that reaches them through NVIDIA_VISIBLE_DEVICES without a request.";
  return first_step + " Or run gputally-agent, which names the pod of each process on a card.";
}

void check_holders(const Examination& seen, Findings& findings) {
  const UsageSurvey& usage = seen.usage;
  const bool renamed = seen.series != nullptr && !seen.series->renamed_resources.empty();
  const double by_request = usage.whole_requested_hours + usage.shared_requested_hours;
  if (only_agent(usage) && seen.matters(by_request)) {
    findings.push_back(
        {"holders", Status::improve,
         "The agent does not name the pods on some cards that are requested.",
         fmt::format("{} are estimated from requests.", seen.hours(by_request)),
         "Run it on every GPU node, with the kubelet's pod-resources folder mounted."});
  } else if (renamed && seen.matters(by_request)) {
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
    findings.push_back({"holders", Status::ok,
                        only_agent(usage) ? "The agent names the pods that hold cards."
                                          : "The exporter names the pods that hold cards."});
  }

  if (const double in_use = usage.hours_by(Rule::in_use); seen.matters(in_use)) {
    findings.push_back({"unattributed", Status::problem,
                        fmt::format("Cards were in use with no holder for {}.", seen.hours(in_use)),
                        "They are on the unattributed line, and charged to no team.",
                        fix_for_unattributed(usage)});
  }
}

void check_sharing(const Examination& seen, Findings& findings) {
  const UsageSurvey& usage = seen.usage;
  if (!only_agent(usage) && seen.matters(usage.shared_requested_hours)) {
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
         only_agent(usage)
             ? "Sharers are named, but their memory is not known."
             : "Sharers are named, but their memory is a copy of the card's, or zero for all.",
         fmt::format("{} are estimated from replicas.", seen.hours(by_replicas)),
         only_agent(usage) ? "Set `hostPID: true` on the agent's DaemonSet, so that it can tell "
                             "each process's pod."
                           : "Run dcgm-exporter 4.8.2 or later with KUBERNETES_VIRTUAL_GPUS=true, "
                             "set `hostPID: true` "
                             "on its DaemonSet, and let its service account list pods. Or run "
                             "gputally-agent, which measures each pod's memory."});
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
  // NVML has no busy time for a MIG instance, so the agent has none.
  const std::string_view run_exporter = only_agent(usage) ? "Run dcgm-exporter as well. " : "";
  const bool mig = usage.mig_hours_without_busy > blind / 2;
  findings.push_back(
      {"busy", Status::improve,
       fmt::format("Busy time is missing, blank or out of range for {}.", seen.hours(blind)),
       "That time counts as neither busy nor idle.",
       std::string(run_exporter) +
           (mig ? "MIG instances need the line `DCGM_FI_PROF_GR_ENGINE_ACTIVE, gauge, Engine "
                  "active` in "
                  "the exporter's counters file."
                : "Keep the line `DCGM_FI_DEV_GPU_UTIL, gauge, Utilization` in the exporter's "
                  "counters "
                  "file; if it is there, upgrade the exporter, as old ones pass blank values "
                  "on.")});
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
       fmt::format("{} counters file: {}.",
                   only_agent(seen.usage) ? "Run dcgm-exporter as well, with these in its"
                                          : "Add to the exporter's",
                   fmt::join(lines, ", "))});
}

}  // namespace

void check_exporter(const Examination& seen, Findings& findings) {
  const UsageSurvey& usage = seen.usage;
  if (usage.observed_hours == 0 && (seen.series == nullptr || seen.series->fields.empty())) {
    findings.push_back(
        {"exporter", Status::problem, "There are no series from dcgm-exporter or the agent.",
         "Cards are inferred from nodes, every share is an estimate, and nothing is known of use.",
         "Have Prometheus scrape dcgm-exporter on port 9400. With the GPU Operator: --set "
         "dcgmExporter.serviceMonitor.enabled=true. Or run gputally-agent. Only NVIDIA cards are "
         "read."});
    return;
  }
  if (usage.exporter_hours > 0 || usage.agent_hours == 0) {
    findings.push_back({"exporter", Status::ok, describe_fleet(seen)});
  }
  check_agent(seen, findings);
  check_holders(seen, findings);
  check_sharing(seen, findings);
  check_busy(seen, findings);
  check_signals(seen, findings);
}

}  // namespace gputally::queries
