#include <fmt/format.h>

#include "app/queries/doctor_checks.h"

// What nvidia-smi's logs hold, and the fields that make them hold more.
namespace gputally::queries {
namespace {

using records::Signal;
using Status = Finding::Status;

void check_busy(const Examination& seen, Findings& findings) {
  const double blind = seen.usage.observed_hours - seen.usage.known_hours[Signal::busy];
  if (!seen.matters(blind)) {
    findings.push_back({"busy", Status::ok, "The cards report how busy they are."});
    return;
  }
  findings.push_back({"busy", Status::improve,
                      fmt::format("Busy time is missing or [N/A] for {}.", seen.hours(blind)),
                      "That time counts as neither busy nor idle.",
                      "Keep utilization.gpu in --query-gpu. nvidia-smi has none for a card in MIG "
                      "mode: for that, use dcgm-exporter."});
}

void check_fields(const Examination& seen, Findings& findings) {
  struct Field {
    Signal signal;
    std::string_view name;
    std::string_view effect;
  };
  constexpr Field kFields[] = {
      {Signal::bandwidth, "utilization.memory", "--activity shows no bandwidth."},
      {Signal::memory, "memory.used,memory.total", "A loaded but idle card may count as free."},
      {Signal::power, "power.draw", "Energy has no cost."}};
  std::vector<std::string_view> effects;
  std::vector<std::string_view> missing;
  std::vector<std::string_view> fields;
  if (seen.usage.models.empty()) {
    missing.emplace_back("model");
    fields.emplace_back("name");
    effects.emplace_back("No price by model applies.");
  }
  for (const auto& [signal, field, effect] : kFields) {
    if (seen.usage.known_hours[signal] > 0) continue;
    missing.push_back(name_of(signal));
    fields.push_back(field);
    effects.push_back(effect);
  }
  if (missing.empty()) {
    findings.push_back({"activity", Status::ok, "Bandwidth, memory and power are there."});
    return;
  }
  findings.push_back({"activity", Status::improve,
                      fmt::format("Not logged, or [N/A]: {}.", fmt::join(missing, ", ")),
                      fmt::format("{}", fmt::join(effects, " ")),
                      fmt::format("Have --query-gpu include {}.", fmt::join(fields, ","))});
}

}  // namespace

void check_logs(const Examination& seen, Findings& findings) {
  findings.push_back({"log", Status::ok, "nvidia-smi logged " + describe_fleet(seen)});
  if (!seen.bill.scope.snapshot) {
    findings.push_back({"timezone", Status::ok,
                        fmt::format("Its times are read as {}; --timezone changes that.",
                                    seen.tariff.calendar.zone_name())});
  }
  findings.push_back(
      {"holders", Status::improve, "A log of cards names no pods.",
       fmt::format("Cards in use are on the unattributed line, and charged to no team: {}.",
                   seen.hours(seen.usage.hours_by(records::Rule::in_use))),
       "Use --by node,gpu to see each card. For a bill by pod, have Prometheus scrape "
       "gputally-agent or dcgm-exporter."});
  check_busy(seen, findings);
  check_fields(seen, findings);
}

}  // namespace gputally::queries
