#include "account/ledger/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "account/ledger/schema.h"
#include "base/core/calendar.h"

namespace gputally::ledger {
namespace {

constexpr std::size_t kHoursBetweenForgetting = 24;

std::string hour_name(const records::Period& hour) {
  return fmt::format("the hour from {} of cluster {}", rfc3339(hour.interval.start), hour.cluster);
}

}  // namespace

Result<const records::Period*> HourReader::read(Instant start, std::string_view cluster,
                                                std::string_view usage) {
  auto& [hour, line_ids] = hours_[std::string(cluster)];
  const std::vector<Id> earlier_ids = std::exchange(line_ids, {});
  earlier_lines_.clear();
  for (records::Record& record : hour.records) {
    earlier_lines_.push_back(std::move(record.line));
  }
  hour.cluster = cluster;
  hour.interval = {start, start + kHour};
  if (!decode_usage(usage, detail_, hour, ids_)) {
    return damaged(database_, hour_name(hour) + " cannot be read");
  }
  TRY(add_lines(hour, earlier_ids));
  line_ids = ids_.lines;
  TRY(dictionary_.load_pods(ids_.waiting_pods));
  for (std::size_t i = 0; i < hour.waiting.size(); ++i) {
    hour.waiting[i].pod = TRY(dictionary_.pod(ids_.waiting_pods[i]));
  }
  if (detail_ == records::Detail::minutes) TRY(add_minutes(hour));
  if (++hours_read_ % kHoursBetweenForgetting == 0) dictionary_.forget_unused();
  return &hour;
}

// Lines keep their order from hour to hour, so most are found a few places on in the earlier one,
// which is far cheaper than a look-up in a large fleet's dictionary.
Result<void> HourReader::add_lines(records::Period& hour, std::span<const Id> earlier_ids) {
  constexpr std::size_t kReach = 32;
  std::size_t place = 0;
  std::vector<Id> others;
  for (std::size_t i = 0; i < hour.records.size(); ++i) {
    const auto near = earlier_ids.subspan(place, std::min(kReach, earlier_ids.size() - place));
    const auto found = std::ranges::find(near, ids_.lines[i]);
    if (found == near.end()) {
      others.push_back(ids_.lines[i]);
      hour.records[i].line = nullptr;
    } else {
      place += found - near.begin();
      hour.records[i].line = std::move(earlier_lines_[place++]);
    }
  }
  if (others.empty()) return {};
  TRY(dictionary_.load_lines(std::move(others)));
  for (std::size_t i = 0; i < hour.records.size(); ++i) {
    if (!hour.records[i].line) hour.records[i].line = TRY(dictionary_.line(ids_.lines[i]));
  }
  return {};
}

Result<void> HourReader::add_minutes(records::Period& hour) {
  sql::Rows row = TRY(database_.query("SELECT signals FROM minutes WHERE start = ? AND cluster = ?",
                                      {unix_ms(hour.interval.start), hour.cluster}));
  if (TRY(row.next()) && decode_minutes(row.bytes(0), hour, minutes_)) return {};
  return damaged(database_, "the minutes of " + hour_name(hour) + " cannot be read");
}

Result<std::vector<Cluster>> list_clusters(sql::Database& database, Interval window) {
  std::map<std::string, Intervals, std::less<>> hours;
  sql::Rows hour = TRY(database.query(
      "SELECT start, cluster FROM hours WHERE start >= ? AND start < ? ORDER BY start",
      {unix_ms(window.start), unix_ms(window.end)}));
  while (TRY(hour.next())) {
    const Instant start = from_unix_ms(hour.integer(0));
    hours[hour.text(1)].push_back({start, start + kHour});
  }
  std::vector<Cluster> clusters;
  sql::Rows row = TRY(database.query("SELECT name, simulated FROM clusters ORDER BY name"));
  while (TRY(row.next())) {
    clusters.push_back({row.text(0), row.integer(1) != 0, united(hours[row.text(0)])});
  }
  return clusters;
}

Result<void> require_whole_hour(Instant time, std::string_view what) {
  const Instant before = floor_to(time, kHour);
  if (before == time) return {};
  return bad_input(
      fmt::format("{}, {}, falls inside an hour, and the ledger holds whole hours of UTC", what,
                  rfc3339(time)),
      fmt::format("Move it to {} or {}, use a time zone that is whole hours from UTC, or read the "
                  "samples themselves with --prometheus.",
                  rfc3339(before), rfc3339(before + kHour)));
}

Result<void> read_usage(sql::Database& database, const records::UsageRequest& request,
                        std::string_view cluster, const records::PeriodSink& sink) {
  TRY(require_whole_hour(request.window.start, "the start of the window"));
  TRY(require_whole_hour(request.window.end, "the end of the window"));
  for (const records::Boundary& boundary : request.boundaries) {
    if (request.window.contains(boundary.time)) {
      TRY(require_whole_hour(boundary.time, boundary.reason));
    }
  }
  const sql::Transaction moment = TRY(sql::Transaction::reading(database));
  HourReader reader(database, request.detail, minutes_of(request));
  sql::Rows row = TRY(database.scan(
      sql::RowSize::large,
      "SELECT start, cluster, usage FROM hours "
      "WHERE start >= ?1 AND start < ?2 AND ?3 IN ('', cluster) ORDER BY start, cluster",
      {unix_ms(request.window.start), unix_ms(request.window.end), cluster}));
  while (TRY(row.next())) {
    TRY(sink(*TRY(reader.read(from_unix_ms(row.integer(0)), row.bytes(1), row.bytes(2)))));
  }
  return {};
}

}  // namespace gputally::ledger
