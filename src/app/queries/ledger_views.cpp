#include "app/queries/ledger_views.h"

#include <fmt/core.h>

#include "app/queries/json_parts.h"
#include "base/core/gpu_catalogue.h"
#include "base/core/spelling.h"
#include "base/render/layout.h"
#include "base/render/numbers.h"

namespace gputally::queries {
namespace {

Json intervals_json(const Intervals& intervals) {
  Json list = Json::array();
  for (const Interval& interval : intervals) {
    list.push_back(interval_json(interval));
  }
  return list;
}

Interval extent_of(const Intervals& hours) {
  return {hours.front().start, hours.back().end};
}

std::string from_to(Interval interval) {
  return fmt::format("from {} to {}", rfc3339(interval.start), rfc3339(interval.end));
}

Intervals holes_in(const Intervals& hours) {
  return hours.empty() ? Intervals{} : without({extent_of(hours)}, hours);
}

std::string cluster_text(const ledger::Cluster& cluster) {
  constexpr std::size_t kHolesShown = 10;
  if (cluster.hours.empty()) return {};
  std::string text = render::wrap(
      fmt::format("Cluster {}{}: {} {}", cluster.name, cluster.simulated ? " (simulated)" : "",
                  render::counted(total_length(cluster.hours) / kHour, "hour"),
                  from_to(extent_of(cluster.hours))));
  const Intervals holes = holes_in(cluster.hours);
  for (std::size_t i = 0; i < std::min(holes.size(), kHolesShown); ++i) {
    text += fmt::format("  never collected: {}\n", from_to(holes[i]));
  }
  if (holes.size() > kHolesShown) {
    text += fmt::format("  and {} more, which --format json lists\n", holes.size() - kHolesShown);
  }
  return text;
}

void add_changes(Json& json, const std::string& things, const ledger::Changes& changes) {
  json[things + "_added"] = changes.added;
  json[things + "_updated"] = changes.updated;
  json[things + "_unchanged"] = changes.unchanged;
}

std::string changes_text(const ledger::Changes& changes, std::string_view thing) {
  return fmt::format("{} added, {} updated, {} unchanged", render::counted(changes.added, thing),
                     changes.updated, changes.unchanged);
}

}  // namespace

std::string view(const Collected& collected, Format format) {
  if (format == Format::json) {
    Json json;
    add_changes(json, "hours", collected.changes);
    json["read"] = intervals_json(collected.hours);
    if (collected.traces) {
      add_changes(json, "traces", collected.traces->traces);
      add_changes(json, "verdicts", collected.traces->verdicts);
    }
    return dumped(json);
  }
  std::string text;
  if (!collected.hours.empty()) {
    text = fmt::format("{}, {}\n", changes_text(collected.changes, "hour"),
                       from_to(extent_of(collected.hours)));
  }
  if (collected.traces) {
    text += fmt::format("{}\n{}\n", changes_text(collected.traces->traces, "trace"),
                        changes_text(collected.traces->verdicts, "verdict"));
  }
  return text.empty() ? "Nothing was collected.\n" : text;
}

std::string view(const ledger::CheckResult& result, Format format) {
  if (format == Format::json) {
    Json clusters = Json::array();
    for (const ledger::Cluster& cluster : result.clusters) {
      clusters.push_back({{"name", cluster.name},
                          {"simulated", cluster.simulated},
                          {"hours", total_length(cluster.hours) / kHour},
                          {"collected", intervals_json(cluster.hours)},
                          {"never_collected", intervals_json(holes_in(cluster.hours))}});
    }
    return dumped({{"ok", result.faults.empty()},
                   {"version", result.version},
                   {"bytes", result.bytes},
                   {"clusters", clusters},
                   {"traces", result.traces},
                   {"closed_months", result.closed_months},
                   {"faults", result.faults}});
  }
  std::string text;
  for (const ledger::Cluster& cluster : result.clusters) {
    text += cluster_text(cluster);
  }
  if (result.traces > 0) text += render::counted(result.traces, "trace") + "\n";
  if (!result.closed_months.empty()) {
    text += render::wrap(list_names(result.closed_months, SIZE_MAX), "Closed: ");
  }
  for (const std::string& fault : result.faults) {
    text += render::wrap(fault, "DAMAGED: ");
  }
  if (!result.faults.empty()) return text + "Restore a backup and collect again.\n";
  return text + fmt::format("ok: every card adds up in every hour (format version {}, {} MiB)\n",
                            result.version,
                            render::number(static_cast<double>(result.bytes) / kMiB, 1));
}

std::string view_backup(const std::string& path, Format format) {
  return format == Format::json ? dumped({{"backup", path}}) : render::wrap(path, "Saved ");
}

std::string view_copy(const std::string& from, const std::string& to, Format format) {
  if (format == Format::json) return dumped({{"from", from}, {"to", to}});
  return render::wrap(fmt::format("{} to {}", from, to), "Copied ");
}

std::string view_pruning(std::int64_t hours, Instant before, ledger::Pruning pruning, Format format,
                         std::int64_t traces) {
  const bool dry_run = pruning == ledger::Pruning::dry_run;
  if (format == Format::json) {
    return dumped(
        {{"before", rfc3339(before)}, {"hours", hours}, {"traces", traces}, {"dry_run", dry_run}});
  }
  return fmt::format("{} {}{} before {}\n", dry_run ? "Would remove" : "Removed",
                     render::counted(hours, "hour"),
                     traces > 0 ? " and " + render::counted(traces, "trace") : "", rfc3339(before));
}

}  // namespace gputally::queries
