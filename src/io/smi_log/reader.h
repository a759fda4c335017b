#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/core/calendar.h"
#include "io/prometheus/input.h"
#include "io/prometheus/series_table.h"

// Logs of `nvidia-smi --query-gpu=... --format=csv`, as the series that dcgm-exporter would give.
namespace gputally::smi_log {

struct Options {
  std::vector<std::string> columns;  // For logs without a header.
  Calendar calendar;                 // nvidia-smi writes local time, and does not say which.
  Instant untimed;                   // The time given to rows that have none.
};

// What holds across all the logs of one run.
struct Findings {
  std::size_t logs = 0;
  std::vector<std::string> warnings;
  std::map<std::string, std::string> files_by_host;
  std::map<std::string, std::string> hosts_by_uuid;
  std::set<std::string> files_without_uuids;

  // `warnings`, and what only all the logs together show.
  [[nodiscard]] std::vector<std::string> all_warnings() const;
};

// Whether the start of a file is a table, and so neither Prometheus text nor JSON.
bool is_log(std::string_view start, const Options& options);

Result<void> read_log(prometheus::Input& input, const std::string& place, const Options& options,
                      prometheus::SeriesTable& table, Findings& findings);

}  // namespace gputally::smi_log
