#include "account/ledger/trace_store.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "account/ledger/schema.h"
#include "account/ledger/trace_codec.h"
#include "account/traces/results.h"

namespace gputally::ledger {
namespace {

using traces::Claim;
using traces::Recording;

constexpr std::int64_t kFirstVersionWithTraces = 2;
constexpr std::int64_t kNoVerdict = -1;
// How many traces or results are looked up, and then stored, together.
constexpr std::size_t kAtOnce = 1024;

// The statements that name a key of users' text, which PostgreSQL indexes by its hash.
struct KeyedSql {
  std::string_view store_claim;
  std::string_view find_result;
  std::string_view store_result;
};

constexpr KeyedSql kSqliteSql{
    "INSERT INTO claims VALUES (?, ?, ?, ?, ?, ?, ?) "
    "ON CONFLICT (trace, kind, response, evaluation) DO UPDATE "
    "SET time_ns = excluded.time_ns, verified = excluded.verified, text = excluded.text",
    "SELECT verified FROM batch_results WHERE workload = ? AND outcome = ? AND time = ?",
    "INSERT INTO batch_results VALUES (?, ?, ?, ?) "
    "ON CONFLICT (workload, outcome, time) DO UPDATE SET verified = excluded.verified"};

constexpr KeyedSql kPostgresSql{
    "INSERT INTO claims VALUES (?, ?, ?, ?, ?, ?, ?) "
    "ON CONFLICT (trace, kind, response, sha256(evaluation)) DO UPDATE "
    "SET time_ns = excluded.time_ns, verified = excluded.verified, text = excluded.text",
    "SELECT verified FROM batch_results "
    "WHERE sha256(workload) = sha256(?) AND sha256(outcome) = sha256(?) AND time = ?",
    "INSERT INTO batch_results VALUES (?, ?, ?, ?) "
    "ON CONFLICT (sha256(workload), sha256(outcome), time) DO UPDATE "
    "SET verified = excluded.verified"};

traces::Place place_of(const sql::Database& database, Recording& recording) {
  return {.source = recording.add_source({database.path(), traces::Source::Counts::nothing})};
}

std::string unreadable(std::string_view id) {
  return fmt::format("trace {} cannot be read", id);
}

class TraceWriter {
 public:
  TraceWriter(sql::Database& database, Recording& recording)
      : database_(database),
        sql_(database.is_postgres() ? kPostgresSql : kSqliteSql),
        recording_(recording),
        place_(place_of(database, recording)),
        tree_(recording) {}

  Result<TraceChanges> store() {
    const traces::ByTrace spans(recording_.spans, recording_.traces.size());
    const traces::ByTrace claims(recording_.claims, recording_.traces.size());
    for (std::size_t first = 0; first < recording_.traces.size(); first += kAtOnce) {
      const std::size_t end = std::min(first + kAtOnce, recording_.traces.size());
      TRY(store_spans(spans, first, end));
      TRY(store_claims(standing_claims(claims, first, end)));
    }
    const std::vector<traces::BatchResult> results = traces::corrected(recording_.batch_results);
    for (std::size_t first = 0; first < results.size(); first += kAtOnce) {
      const std::size_t size = std::min(kAtOnce, results.size() - first);
      TRY(store_batch_results(std::span(results).subspan(first, size)));
    }
    return changes_;
  }

 private:
  static void count(Changes& changes, bool existed, bool changed) {
    ++(!changed ? changes.unchanged : existed ? changes.updated : changes.added);
  }

  [[nodiscard]] std::string id_of(std::uint32_t trace) const {
    return otlp::to_hex(recording_.traces[trace].id);
  }

  Result<void> store_spans(const traces::ByTrace& spans, std::size_t first, std::size_t end) {
    std::vector<std::uint32_t> with_spans;
    sql::Batch ids;
    for (std::size_t trace = first; trace < end; ++trace) {
      if (spans[trace].empty()) continue;
      with_spans.push_back(trace);
      ids.push_back({id_of(trace)});
    }
    std::vector<std::string> stored(ids.size());
    const auto keep = [&](std::size_t i, const sql::Row& row) {
      stored[i] = row.text(0);
      return Result<void>();
    };
    TRY(database_.query_each("SELECT spans FROM traces WHERE id = ?", ids, keep));

    sql::Batch rows;
    for (std::size_t i = 0; i < with_spans.size(); ++i) {
      const std::uint32_t trace = with_spans[i];
      std::string merged =
          TRY(merged_spans(trace, stored[i], {spans[trace].begin(), spans[trace].end()}));
      count(changes_.traces, !stored[i].empty(), merged != stored[i]);
      if (merged == stored[i]) continue;
      const traces::TraceKey& key = recording_.traces[trace];
      rows.push_back({id_of(trace), recording_.names[key.spelling],
                      unix_ms(traces::instant_of(key.start)), sql::KeptBlob{std::move(merged)}});
    }
    return database_.insert_each(
        "INSERT INTO traces VALUES (?, ?, ?, ?) "
        "ON CONFLICT (id) DO UPDATE SET start = excluded.start, spans = excluded.spans",
        rows);
  }

  Result<std::string> merged_spans(std::uint32_t trace, const std::string& stored,
                                   std::vector<std::uint32_t> spans) {
    const traces::Place first = recording_.spans[spans.front()].place;
    std::size_t index = recording_.spans.size();
    if (!stored.empty() && !decode_spans(stored, trace, place_, recording_)) {
      return damaged(database_, unreadable(id_of(trace)));
    }
    for (; index < recording_.spans.size(); ++index) {
      spans.push_back(index);
    }
    if (recording_.traces[trace].start == 0) {
      return bad_input(
          recording_.describe(first) + ": this has no time, and a ledger keeps history",
          "Add a column time, or give the file to `gputally outcomes`.");
    }
    // A parent that is missing now may still arrive, but a cycle would spoil every report.
    traces::Counts counts;
    traces::Notices passing;
    TRY(tree_.build(spans, counts, passing));
    return encode_spans(tree_.nodes(), recording_);
  }

  static std::string_view evaluation_of(const Claim& claim) {
    return claim.kind == Claim::Kind::evaluation ? claim.text : std::string_view("");
  }

  // Only those that stand at the end are stored, so that a correction is not made again.
  [[nodiscard]] std::vector<const Claim*> standing_claims(const traces::ByTrace& claims,
                                                          std::size_t first,
                                                          std::size_t end) const {
    std::vector<const Claim*> all;
    for (std::size_t trace = first; trace < end; ++trace) {
      std::map<std::tuple<Claim::Kind, std::uint64_t, std::string_view>, const Claim*> standing;
      for (const std::uint32_t index : claims[trace]) {
        const Claim& claim = recording_.claims[index];
        const Claim*& held = standing[{claim.kind, claim.response, evaluation_of(claim)}];
        if (held == nullptr || traces::supersedes(claim, *held)) held = &claim;
      }
      for (const auto& [key, claim] : standing) {
        all.push_back(claim);
      }
    }
    return all;
  }

  // Whether the claim is to be stored.
  bool count_claim(const Claim& claim, const std::optional<Claim>& stored) {
    const auto said = [](const Claim& one) { return std::tie(one.time, one.verified, one.text); };
    const bool changed =
        !stored || (said(claim) != said(*stored) && traces::supersedes(claim, *stored));
    if (claim.kind != Claim::Kind::span_outcome && claim.kind != Claim::Kind::table_outcome) {
      count(changes_.verdicts, stored.has_value(), changed);
    }
    return changed;
  }

  Result<void> store_claims(const std::vector<const Claim*>& claims) {
    sql::Batch keys;
    for (const Claim* claim : claims) {
      keys.push_back({id_of(claim->trace), static_cast<std::int64_t>(claim->kind),
                      static_cast<std::int64_t>(claim->response),
                      std::string(evaluation_of(*claim))});
    }
    std::vector<std::optional<Claim>> stored(claims.size());
    const auto keep = [&](std::size_t i, const sql::Row& row) {
      stored[i] = Claim{.kind = claims[i]->kind,
                        .verified = row.integer(1) != 0,
                        .time = row.integer(0),
                        .text = row.text(2)};
      return Result<void>();
    };
    TRY(
        database_.query_each("SELECT time_ns, verified, text FROM claims "
                             "WHERE trace = ? AND kind = ? AND response = ? AND evaluation = ?",
                             keys, keep));
    sql::Batch rows;
    for (std::size_t i = 0; i < claims.size(); ++i) {
      const Claim& claim = *claims[i];
      if (!count_claim(claim, stored[i])) continue;
      sql::Tuple& row = rows.emplace_back(std::move(keys[i]));
      row.insert(row.end(), {claim.time, std::int64_t{claim.verified}, claim.text});
    }
    return database_.insert_each(sql_.store_claim, rows);
  }

  Result<void> store_batch_results(std::span<const traces::BatchResult> results) {
    sql::Batch keys;
    for (const traces::BatchResult& result : results) {
      keys.push_back({result.workload, result.outcome, unix_ms(result.time)});
    }
    std::vector<std::optional<std::int64_t>> stored(results.size());
    const auto keep = [&](std::size_t i, const sql::Row& row) {
      stored[i] = row.integer(0);
      return Result<void>();
    };
    TRY(database_.query_each(sql_.find_result, keys, keep));
    sql::Batch rows;
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::optional<bool> verdict = results[i].verified;
      const std::int64_t verified = verdict ? std::int64_t{*verdict} : kNoVerdict;
      const bool changed = !stored[i] || (verified != *stored[i] && verified != kNoVerdict);
      count(changes_.verdicts, stored[i].has_value(), changed);
      if (changed) rows.emplace_back(std::move(keys[i])).emplace_back(verified);
    }
    return database_.insert_each(sql_.store_result, rows);
  }

  sql::Database& database_;
  KeyedSql sql_;
  Recording& recording_;
  traces::Place place_;
  traces::Tree tree_;
  TraceChanges changes_;
};

Result<void> load_spans(sql::Database& database, Interval window, traces::Place place,
                        Recording& recording) {
  sql::Rows row = TRY(database.scan(sql::RowSize::small,
                                    "SELECT id, spelling, spans FROM traces "
                                    "WHERE start >= ? AND start < ? ORDER BY start, id",
                                    {unix_ms(window.start), unix_ms(window.end)}));
  while (TRY(row.next())) {
    const std::uint32_t trace = recording.trace(otlp::parse_id(row.bytes(0)), row.bytes(1));
    if (!decode_spans(row.bytes(2), trace, place, recording))
      return damaged(database, unreadable(row.bytes(0)));
  }
  return {};
}

// Also those that may be about a trace in a file, or that name a reply.
Result<void> load_claims(sql::Database& database, Interval window, traces::Place place,
                         Recording& recording) {
  sql::Rows row =
      TRY(database.scan(sql::RowSize::small,
                        "SELECT trace, kind, response, time_ns, verified, text "
                        "FROM claims LEFT JOIN traces ON id = trace "
                        "WHERE start IS NULL OR response <> 0 OR (start >= ? AND start < ?) "
                        "ORDER BY trace, kind, response, evaluation",
                        {unix_ms(window.start), unix_ms(window.end)}));
  while (TRY(row.next())) {
    if (row.integer(1) < 0 || row.integer(1) > static_cast<int>(Claim::Kind::table_verdict)) {
      return damaged(database, unreadable(row.bytes(0)));
    }
    recording.claims.push_back({.kind = static_cast<Claim::Kind>(row.integer(1)),
                                .verified = row.integer(4) != 0,
                                .trace = recording.trace(otlp::parse_id(row.bytes(0))),
                                .response = static_cast<std::uint64_t>(row.integer(2)),
                                .time = row.integer(3),
                                .place = place,
                                .text = row.text(5)});
  }
  return {};
}

// A row outside the window may correct one inside it.
Result<void> load_batch_results(sql::Database& database, Recording& recording) {
  sql::Rows row = TRY(database.scan(sql::RowSize::small,
                                    "SELECT workload, time, outcome, verified FROM batch_results "
                                    "ORDER BY workload, outcome, time"));
  while (TRY(row.next())) {
    traces::BatchResult result{database.path(), row.text(0), from_unix_ms(row.integer(1)),
                               row.text(2)};
    if (row.integer(3) != kNoVerdict) result.verified = row.integer(3) != 0;
    recording.batch_results.push_back(std::move(result));
  }
  return {};
}

}  // namespace

Result<TraceChanges> store_traces(sql::Database& database, Recording& recording) {
  sql::Transaction transaction = TRY(sql::Transaction::writing(database));
  const TraceChanges changes = TRY(TraceWriter(database, recording).store());
  TRY(transaction.commit());
  return changes;
}

Result<void> load_traces(sql::Database& database, Interval window, Recording& recording) {
  const sql::Transaction moment = TRY(sql::Transaction::reading(database));
  if (TRY(stored_version(database)) < kFirstVersionWithTraces) return {};
  const traces::Place place = place_of(database, recording);
  TRY(load_spans(database, window, place, recording));
  TRY(load_claims(database, window, place, recording));
  return load_batch_results(database, recording);
}

Result<std::int64_t> check_traces(sql::Database& database, std::vector<std::string>& faults,
                                  std::size_t most_faults) {
  if (TRY(stored_version(database)) < kFirstVersionWithTraces) return 0;
  std::int64_t count = 0;
  sql::Rows row = TRY(database.scan(sql::RowSize::small, "SELECT id, spans FROM traces"));
  for (; TRY(row.next()); ++count) {
    Recording one;
    if (!decode_spans(row.bytes(1), one.trace({}), {}, one) && faults.size() < most_faults) {
      faults.push_back(unreadable(row.bytes(0)));
    }
  }
  return count;
}

Result<std::int64_t> prune_traces(sql::Database& database, Instant before, Pruning pruning) {
  if (TRY(stored_version(database)) < kFirstVersionWithTraces) return 0;
  const std::int64_t time = unix_ms(before);
  if (pruning == Pruning::dry_run) {
    return *TRY(database.integer("SELECT count(*) FROM traces WHERE start < ?", {time}));
  }
  sql::Transaction transaction = TRY(sql::Transaction::writing(database));
  TRY(
      database.run("DELETE FROM claims WHERE time_ns > 0 AND time_ns / 1000000 < ? "
                   "AND NOT EXISTS (SELECT id FROM traces WHERE id = trace)",
                   {time}));
  TRY(database.run("DELETE FROM claims WHERE trace IN (SELECT id FROM traces WHERE start < ?)",
                   {time}));
  const std::int64_t removed = TRY(database.run("DELETE FROM traces WHERE start < ?", {time}));
  TRY(database.run("DELETE FROM batch_results WHERE time < ?", {time}));
  TRY(release_free_pages(database));
  TRY(transaction.commit());
  return removed;
}

}  // namespace gputally::ledger
