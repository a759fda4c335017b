#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "account/traces/recorder.h"
#include "account/traces/results.h"
#include "base/core/text.h"

// What a span has as members, a row has as text or not at all.
namespace gputally::traces {
namespace {

constexpr std::int64_t kLatestNanoseconds = INT64_MAX / 2;
constexpr std::string_view kDigits = "0123456789";

// Unix time in whichever unit puts it after 1973.
std::optional<std::int64_t> unix_nanoseconds(std::string_view text) {
  const double number = parse_number(text).value_or(0);
  if (number < 1e8 || number > static_cast<double>(kLatestNanoseconds)) return std::nullopt;
  std::int64_t unit = 1;
  while (number * static_cast<double>(unit) < 1e17) {
    unit *= 1000;
  }
  if (number * static_cast<double>(unit) > static_cast<double>(kLatestNanoseconds))
    return std::nullopt;
  // A double cannot hold nanoseconds since 1970, and keeps microseconds at best of a fraction.
  std::int64_t whole = 0;
  if (std::from_chars(text.begin(), text.end(), whole).ptr == text.end()) return whole * unit;
  return std::llround(number * static_cast<double>(unit) / 1000) * 1000;
}

// As a spreadsheet rewrites an id of digits alone: 1.23457E+31.
bool is_rounded(std::string_view id) {
  return (id.contains("E+") || id.contains("e+")) &&
         id.find_first_not_of("0123456789.,Ee+") == std::string_view::npos;
}

}  // namespace

Result<void> Recorder::add_row(const Fields& fields) {
  const bool is_call = fields.has_any(Field::input, Field::requested_model) ||
                       fields.has(Field::span) || role_of(fields, {}) != Role::other;
  if (!is_call && !fields.has_any(Field::outcome, Field::verified)) {
    return bad_input(place() + ": this is no span, no call and no result",
                     "Give traces as OTLP or as Tempo or Jaeger export them, or calls with model, "
                     "input_tokens and output_tokens.");
  }
  return is_call ? add_call(fields, place_.line) : add_result(fields, place_.line);
}

Result<void> Recorder::add_call(const Fields& fields, std::uint32_t line) {
  place_.line = line;
  if (fields.has(Field::verified)) TRY(verdict_of(fields));
  otlp::Entry entry{.kind = otlp::Entry::Kind::row,
                    .span = otlp::parse_id(fields[Field::span]).low,
                    .parent = otlp::parse_id(fields[Field::parent]).low,
                    .start = TRY(time_in(fields, Field::start)),
                    .end = TRY(time_in(fields, Field::end)),
                    .name = fields[Field::name]};
  if (entry.end == 0 && entry.start != 0 && fields.has(Field::milliseconds)) {
    const double length = parse_number(fields[Field::milliseconds]).value_or(-1);
    if (length < 0 || length > static_cast<double>((365 * kDay).count())) {
      return bad_input(
          fmt::format("{}: {} is not a duration", place(), fields.name_of(Field::milliseconds)),
          "Write milliseconds, as in 1250.");
    }
    entry.end = entry.start + std::llround(length * kNanosInMillisecond);
  }
  if (entry.name.empty())
    entry.name = fields.has(Field::operation) ? fields[Field::operation] : "call";
  if (entry.span == 0 || !fields.has(Field::trace)) {
    const std::uint64_t identity = identity_of(fields, entry);
    if (entry.span == 0) entry.span = identity;
    entry.trace = {.high = entry.span, .low = identity};
  }
  if (fields.has(Field::trace)) entry.trace = recording_.traces[TRY(trace_in(fields))].id;
  return add_span(fields, entry);
}

// Stands in for the ids that a row lacks, so that reading it again adds nothing.
std::uint64_t Recorder::identity_of(const Fields& fields, const otlp::Entry& entry) {
  // With no time, equal rows of two files are more likely two calls than one.
  std::uint64_t hash =
      entry.start != 0 ? entry.start : otlp::stable_hash(recording_.sources[place_.source].name);
  for (const Field field :
       {Field::trace, Field::span, Field::reference, Field::response, Field::input, Field::output,
        Field::model, Field::step, Field::name, Field::workflow, Field::team, Field::outcome,
        Field::service, Field::pod}) {
    hash = otlp::stable_hash(fields[field], hash);
  }
  // Equal rows of one file are separate calls, unless they have an id.
  const bool has_id = fields.has(Field::span) || fields.has(Field::reference);
  return has_id ? hash : hash + equal_rows_[hash]++;
}

Result<void> Recorder::add_result(const Fields& fields, std::uint32_t line) {
  place_.line = line;
  const std::optional<bool> verified = TRY(verdict_of(fields));
  const std::int64_t time = TRY(time_in(fields, Field::start));
  std::string outcome = printable(fields[Field::outcome]);
  if (fields.has(Field::trace)) {
    Claim claim{.kind = Claim::Kind::table_verdict,
                .verified = verified.value_or(false),
                .trace = TRY(trace_in(fields)),
                .time = time,
                .place = place_};
    if (verified) recording_.claims.push_back(claim);
    claim.kind = Claim::Kind::table_outcome;
    claim.verified = false;
    claim.text = std::move(outcome);
    if (!claim.text.empty()) recording_.claims.push_back(std::move(claim));
    return {};
  }
  if (!fields.has(Field::workload) || time == 0) {
    return bad_input(place() + ": this result has no trace_id, nor a workload and a time",
                     "The columns are trace_id,outcome,verified, or for batch work "
                     "workload,time,outcome,verified.");
  }
  std::string workload = printable(fields[Field::workload]);
  if (fields.has(Field::name_space) && !workload.contains('/')) {
    workload = printable(fields[Field::name_space]) + "/" + workload;
  }
  recording_.batch_results.push_back(
      {place(), std::move(workload), instant_of(time), std::move(outcome), verified});
  return {};
}

Result<std::uint32_t> Recorder::trace_in(const Fields& fields) {
  std::string_view text = fields[Field::trace];
  // A spreadsheet's mark for text.
  if (text.starts_with('\'')) text.remove_prefix(1);
  if (is_rounded(text)) {
    return bad_input(
        fmt::format("{}: a spreadsheet has rounded the trace's id to {}", place(), text),
        "Import the column as text, and save the table again.");
  }
  otlp::Id id = otlp::parse_id(text);
  // No span's trace is zero, but a table may count from it.
  if (id == otlp::Id{}) id.high = UINT64_MAX;
  const bool in_full = text.size() == 32 || text.starts_with("0x") || text.ends_with("==");
  const bool is_hashed = id.low == otlp::stable_hash(text, 2);
  return recording_.trace(id, in_full && !is_hashed ? std::string_view() : text);
}

Result<std::optional<bool>> Recorder::verdict_of(const Fields& fields) {
  const Verdict verdict = verdict_in(fields[Field::verified]);
  if (verdict == Verdict::pending) return std::nullopt;
  if (verdict != Verdict::unreadable) return verdict == Verdict::verified;
  return bad_input(
      fmt::format("{}: column verified: \"{}\" is neither true nor false", place(),
                  printable(fields[Field::verified].substr(0, 40))),
      "Write true or false, yes or no, or 1 or 0. Leave it empty while there is no verdict.");
}

Result<std::int64_t> Recorder::time_in(const Fields& fields, Field field) {
  if (!fields.has(field)) return 0;
  const Result<std::int64_t> time = parse_time(fields[field]);
  if (time) return time;
  return std::unexpected(
      time.error().at(fmt::format("{}: column {}", place(), fields.name_of(field))));
}

// "2026-10-05T09:30:12.345678Z" is read as the minute "2026-10-05T09:30:00Z" and its seconds.
Result<std::int64_t> Recorder::parse_time(std::string_view text) {
  text = text.substr(0, 100);
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) {
    if (const std::optional<std::int64_t> time = unix_nanoseconds(text)) return *time;
  }
  std::string minute(text);
  double seconds = 0;
  if (colon != std::string_view::npos && colon + 5 < text.size() && text[colon + 3] == ':' &&
      kDigits.contains(text[colon + 4])) {
    const char* const first = &text[colon + 4];
    const char* const end =
        std::from_chars(first, text.end(), seconds, std::chars_format::fixed).ptr;
    if (seconds < 60) minute.replace(colon + 4, end - first, "00");
  }
  if (minute != minute_.text) {
    const Result<Instant> start = calendar_.parse_time(printable(minute));
    if (!start) {
      // The message should quote what the user wrote.
      TRY(calendar_.parse_time(printable(text)));
      return std::unexpected(start.error());
    }
    minute_ = {std::move(minute), *start};
  }
  const std::int64_t milliseconds = unix_ms(minute_.start);
  if (milliseconds < 0 || milliseconds > kLatestNanoseconds / kNanosInMillisecond) {
    return bad_input("this is not a time between 1970 and 2116", "Check the year.");
  }
  return milliseconds * kNanosInMillisecond + std::llround(seconds * 1e9);
}

}  // namespace gputally::traces
