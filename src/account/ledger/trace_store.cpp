#include "account/ledger/trace_store.h"

#include <fmt/core.h>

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
        recording_(recording),
        place_(place_of(database, recording)),
        tree_(recording) {}

  Result<TraceChanges> store() {
    const traces::ByTrace spans(recording_.spans, recording_.traces.size());
    const traces::ByTrace claims(recording_.claims, recording_.traces.size());
    for (std::uint32_t trace = 0; trace < recording_.traces.size(); ++trace) {
      const std::string id = otlp::to_hex(recording_.traces[trace].id);
      if (!spans[trace].empty())
        TRY(store_spans(trace, id, {spans[trace].begin(), spans[trace].end()}));
      TRY(store_claims(id, claims[trace]));
    }
    for (const traces::BatchResult& result : traces::corrected(recording_.batch_results)) {
      TRY(store_batch_result(result));
    }
    return changes_;
  }

 private:
  static void count(Changes& changes, bool existed, bool changed) {
    ++(!changed ? changes.unchanged : existed ? changes.updated : changes.added);
  }

  Result<std::string> stored_spans(const std::string& id) {
    sql::Rows row = TRY(database_.query("SELECT spans FROM traces WHERE id = ?", {id}));
    return TRY(row.next()) ? row.text(0) : std::string();
  }

  Result<void> store_spans(std::uint32_t trace, const std::string& id,
                           std::vector<std::uint32_t> spans) {
    const traces::Place first = recording_.spans[spans.front()].place;
    const std::string stored = TRY(stored_spans(id));
    std::size_t index = recording_.spans.size();
    if (!stored.empty() && !decode_spans(stored, trace, place_, recording_)) {
      return damaged(database_, unreadable(id));
    }
    for (; index < recording_.spans.size(); ++index) {
      spans.push_back(index);
    }
    const std::int64_t start = recording_.traces[trace].start;
    if (start == 0) {
      return bad_input(
          recording_.describe(first) + ": this has no time, and a ledger keeps history",
          "Add a column time, or give the file to `gputally outcomes`.");
    }
    // A parent that is missing now may still arrive, but a cycle would spoil every report.
    traces::Counts counts;
    traces::Notices passing;
    TRY(tree_.build(spans, counts, passing));
    const std::string merged = encode_spans(tree_.nodes(), recording_);
    count(changes_.traces, !stored.empty(), merged != stored);
    if (merged == stored) return {};
    TRY(database_.run(
        "INSERT INTO traces VALUES (?, ?, ?, ?) "
        "ON CONFLICT (id) DO UPDATE SET start = excluded.start, spans = excluded.spans",
        {id, recording_.names[recording_.traces[trace].spelling],
         unix_ms(traces::instant_of(start)), sql::Blob{merged}}));
    return {};
  }

  // Only those that stand at the end are stored, so that a correction is not made again.
  Result<void> store_claims(const std::string& id, std::span<const std::uint32_t> claims) {
    std::map<std::tuple<Claim::Kind, std::uint64_t, std::string_view>, const Claim*> standing;
    for (const std::uint32_t index : claims) {
      const Claim& claim = recording_.claims[index];
      const Claim*& held = standing[{claim.kind, claim.response, evaluation_of(claim)}];
      if (held == nullptr || traces::supersedes(claim, *held)) held = &claim;
    }
    for (const auto& [key, claim] : standing) {
      TRY(store_claim(id, *claim));
    }
    return {};
  }

  static std::string_view evaluation_of(const Claim& claim) {
    return claim.kind == Claim::Kind::evaluation ? claim.text : std::string_view("");
  }

  Result<std::optional<Claim>> stored_claim(const std::string& id, const Claim& like) {
    sql::Rows row =
        TRY(database_.query("SELECT time_ns, verified, text FROM claims "
                            "WHERE trace = ? AND kind = ? AND response = ? AND evaluation = ?",
                            {id, static_cast<std::int64_t>(like.kind),
                             static_cast<std::int64_t>(like.response), evaluation_of(like)}));
    if (!TRY(row.next())) return std::nullopt;
    return Claim{.kind = like.kind,
                 .verified = row.integer(1) != 0,
                 .time = row.integer(0),
                 .text = row.text(2)};
  }

  Result<void> store_claim(const std::string& id, const Claim& claim) {
    const std::optional<Claim> stored = TRY(stored_claim(id, claim));
    const auto said = [](const Claim& one) { return std::tie(one.time, one.verified, one.text); };
    const bool changed =
        !stored || (said(claim) != said(*stored) && traces::supersedes(claim, *stored));
    if (claim.kind != Claim::Kind::span_outcome && claim.kind != Claim::Kind::table_outcome) {
      count(changes_.verdicts, stored.has_value(), changed);
    }
    if (!changed) return {};
    TRY(database_.run(
        "INSERT INTO claims VALUES (?, ?, ?, ?, ?, ?, ?) "
        "ON CONFLICT (trace, kind, response, evaluation) DO UPDATE "
        "SET time_ns = excluded.time_ns, verified = excluded.verified, text = excluded.text",
        {id, static_cast<std::int64_t>(claim.kind), static_cast<std::int64_t>(claim.response),
         evaluation_of(claim), claim.time, std::int64_t{claim.verified}, claim.text}));
    return {};
  }

  Result<void> store_batch_result(const traces::BatchResult& result) {
    const std::int64_t time = unix_ms(result.time);
    const std::int64_t verified = result.verified ? std::int64_t{*result.verified} : kNoVerdict;
    const std::optional<std::int64_t> stored = TRY(database_.integer(
        "SELECT verified FROM batch_results WHERE workload = ? AND outcome = ? AND time = ?",
        {result.workload, result.outcome, time}));
    const bool changed = !stored || (verified != *stored && verified != kNoVerdict);
    count(changes_.verdicts, stored.has_value(), changed);
    if (!changed) return {};
    TRY(database_.run(
        "INSERT INTO batch_results VALUES (?, ?, ?, ?) "
        "ON CONFLICT (workload, outcome, time) DO UPDATE SET verified = excluded.verified",
        {result.workload, result.outcome, time, verified}));
    return {};
  }

  sql::Database& database_;
  Recording& recording_;
  traces::Place place_;
  traces::Tree tree_;
  TraceChanges changes_;
};

Result<void> load_spans(sql::Database& database, Interval window, traces::Place place,
                        Recording& recording) {
  sql::Rows row =
      TRY(database.query("SELECT id, spelling, spans FROM traces WHERE start >= ? AND start < ?",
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
      TRY(database.query("SELECT trace, kind, response, time_ns, verified, text FROM claims LEFT "
                         "JOIN traces ON id = trace "
                         "WHERE start IS NULL OR response <> 0 OR (start >= ? AND start < ?)",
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
  sql::Rows row =
      TRY(database.query("SELECT workload, time, outcome, verified FROM batch_results"));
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
  sql::Rows row = TRY(database.query("SELECT id, spans FROM traces"));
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
  TRY(database.run(
      "DELETE FROM claims WHERE trace IN (SELECT id FROM traces WHERE start < ?1) OR "
      "(time_ns > 0 AND time_ns / 1000000 < ?1 AND trace NOT IN (SELECT id FROM traces))",
      {time}));
  const std::int64_t removed = TRY(database.run("DELETE FROM traces WHERE start < ?", {time}));
  TRY(database.run("DELETE FROM batch_results WHERE time < ?", {time}));
  TRY(database.execute("PRAGMA incremental_vacuum"));
  TRY(transaction.commit());
  return removed;
}

}  // namespace gputally::ledger
