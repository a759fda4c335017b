#include "account/ledger/writer.h"

#include <fmt/core.h>

#include <algorithm>

#include "account/ledger/balance.h"
#include "account/ledger/merge.h"
#include "account/ledger/reader.h"
#include "base/core/calendar.h"
#include "base/core/parallel.h"

namespace gputally::ledger {
namespace {

using records::Period;

class Writer {
 public:
  Writer(sql::Database& database, Changes& changes)
      : database_(database),
        changes_(changes),
        dictionary_(database),
        reader_(database, records::Detail::minutes) {}

  Result<void> store(Period hour, std::string minutes) {
    const std::optional<std::string> old_usage =
        TRY(stored("SELECT usage FROM hours WHERE start = ? AND cluster = ?", hour));
    if (old_usage) {
      const Period* old = TRY(reader_.read(hour.interval.start, hour.cluster, *old_usage));
      hour = merge_hours(*old, std::move(hour));
      minutes = encode_minutes(hour);
    }
    if (const std::optional<std::string> fault = find_imbalance(hour)) {
      return failure(fmt::format("the hour from {} does not add up, so it was not stored: {}",
                                 rfc3339(hour.interval.start), *fault),
                     "Please report this as a bug.");
    }
    const std::string usage = encode_usage(hour, TRY(ids_of(hour)));
    if (usage == old_usage &&
        minutes ==
            TRY(stored("SELECT signals FROM minutes WHERE start = ? AND cluster = ?", hour))) {
      ++changes_.unchanged;
      return {};
    }
    const std::int64_t start = unix_ms(hour.interval.start);
    TRY(
        database_.run("INSERT INTO hours VALUES (?, ?, ?) "
                      "ON CONFLICT (start, cluster) DO UPDATE SET usage = excluded.usage",
                      {start, hour.cluster, sql::Blob{usage}}));
    TRY(
        database_.run("INSERT INTO minutes VALUES (?, ?, ?) "
                      "ON CONFLICT (start, cluster) DO UPDATE SET signals = excluded.signals",
                      {start, hour.cluster, sql::Blob{minutes}}));
    ++(old_usage ? changes_.updated : changes_.added);
    return {};
  }

 private:
  Result<std::optional<std::string>> stored(std::string_view select, const Period& hour) {
    sql::Rows row = TRY(database_.query(select, {unix_ms(hour.interval.start), hour.cluster}));
    if (!TRY(row.next())) return std::nullopt;
    return row.text(0);
  }

  Result<HourIds> ids_of(const Period& hour) {
    std::vector<records::LineRef> lines(hour.records.size());
    std::ranges::transform(hour.records, lines.begin(), &records::Record::line);
    std::vector<PodRef> pods(hour.waiting.size());
    std::ranges::transform(hour.waiting, pods.begin(), &records::Waiting::pod);
    HourIds ids;
    ids.lines = TRY(dictionary_.ids_of(lines));
    ids.waiting_pods = TRY(dictionary_.ids_of(pods));
    return ids;
  }

  sql::Database& database_;
  Changes& changes_;
  DictionaryWriter dictionary_;
  HourReader reader_;
};

Result<void> note_cluster(sql::Database& database, const std::string& name, const Origin& origin) {
  const std::int64_t simulated = origin.simulated ? 1 : 0;
  TRY(database.run("INSERT INTO clusters VALUES (?, ?) ON CONFLICT DO NOTHING", {name, simulated}));
  if (TRY(database.integer("SELECT simulated FROM clusters WHERE name = ?", {name})) != simulated) {
    return bad_input(
        fmt::format("{}: cluster {} would mix simulated usage with real", database.path(), name),
        "Use another ledger, or another --cluster.");
  }
  if (origin.source.empty()) return {};
  TRY(database.run("INSERT INTO source_clusters VALUES (?, ?) ON CONFLICT DO NOTHING",
                   {origin.source, name}));
  return {};
}

Result<void> note_progress(sql::Database& database, std::string_view source, Intervals read) {
  const Intervals before = TRY(progress_of(database, source)).hours;
  read.insert(read.end(), before.begin(), before.end());
  read = united(std::move(read));
  if (read == before) return {};
  TRY(database.run("DELETE FROM source_hours WHERE source = ?", {source}));
  sql::Batch rows;
  for (const Interval& hours : read) {
    rows.push_back({std::string(source), unix_ms(hours.start), unix_ms(hours.end)});
  }
  return database.insert_each("INSERT INTO source_hours VALUES (?, ?, ?)", rows);
}

}  // namespace

Result<void> store_hours(sql::Database& database, std::vector<Period> hours, const Origin& origin,
                         Changes& changes) {
  if (hours.empty()) return {};
  // The slow part needs no lock, and is of use for every hour that is new.
  std::vector<std::string> minutes(hours.size());
  parallel_for(hours.size(), [&](std::size_t i) {
    hours[i].interval.end = hours[i].interval.start + kHour;
    put_in_order(hours[i]);
    minutes[i] = encode_minutes(hours[i]);
  });

  sql::Transaction transaction = TRY(sql::Transaction::writing(database));
  Changes after = changes;
  Writer writer(database, after);
  std::vector<Interval> read;
  std::set<std::string> clusters;
  for (std::size_t i = 0; i < hours.size(); ++i) {
    if (hours[i].interval.end <= origin.now) read.push_back(hours[i].interval);
    const bool first = clusters.insert(hours[i].cluster).second;
    if (first) TRY(note_cluster(database, hours[i].cluster, origin));
    TRY(writer.store(std::move(hours[i]), std::move(minutes[i])));
  }
  if (!origin.source.empty()) TRY(note_progress(database, origin.source, std::move(read)));
  TRY(transaction.commit());
  changes = after;
  return {};
}

Result<Progress> progress_of(sql::Database& database, std::string_view source) {
  Progress progress;
  sql::Rows hours = TRY(database.query(
      "SELECT start, until FROM source_hours WHERE source = ? ORDER BY start", {source}));
  while (TRY(hours.next())) {
    progress.hours.push_back({from_unix_ms(hours.integer(0)), from_unix_ms(hours.integer(1))});
  }
  sql::Rows clusters =
      TRY(database.query("SELECT cluster FROM source_clusters WHERE source = ?", {source}));
  while (TRY(clusters.next())) {
    progress.clusters.insert(clusters.text(0));
  }
  const auto pruned =
      TRY(database.integer("SELECT value FROM settings WHERE name = 'pruned_before'"));
  if (pruned) progress.pruned_before = from_unix_ms(*pruned);
  return progress;
}

Result<void> forget_progress(sql::Database& database, std::string_view source) {
  sql::Transaction transaction = TRY(sql::Transaction::writing(database));
  TRY(database.run("DELETE FROM source_hours WHERE source = ?", {source}));
  TRY(database.run("DELETE FROM source_clusters WHERE source = ?", {source}));
  return transaction.commit();
}

}  // namespace gputally::ledger
