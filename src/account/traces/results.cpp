#include "account/traces/results.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "base/core/text.h"

namespace gputally::traces {
namespace {

using Kind = Claim::Kind;

constexpr std::string_view kPassed[] = {"pass",     "passed",  "verified",  "correct",
                                        "accepted", "success", "succeeded", "approved"};
constexpr std::string_view kFailed[] = {"fail",    "failed",     "rejected",    "incorrect",
                                        "failure", "unverified", "not verified"};
// With what spreadsheets write in German, French, Spanish, Portuguese, Italian and Dutch.
constexpr std::string_view kYes[] = {"true", "yes",  "y",    "t",         "ok",
                                     "wahr", "ja",   "vrai", "verdadero", "verdadeiro",
                                     "vero", "waar", "oui",  "✓"};
constexpr std::string_view kNo[] = {"false", "no",    "n",      "f",   "falsch", "nein",
                                    "faux",  "falso", "onwaar", "non", "nee",    "✗"};
constexpr std::string_view kPending[] = {"",    "pending", "unknown", "n/a", "na",
                                         "tbd", "none",    "null",    "-",   "?"};

bool is_among(std::span<const std::string_view> words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

bool names_success(std::string_view evaluation) {
  constexpr std::string_view kStems[] = {"verif", "correct",  "success",
                                         "pass",  "resolved", "outcome"};
  const std::string name = lower_case(evaluation);
  return std::ranges::any_of(split(name, " _-./:"), [&](std::string_view word) {
    return std::ranges::any_of(kStems,
                               [&](std::string_view stem) { return word.starts_with(stem); });
  });
}

// A trace must pass the latest run of each of its evaluations.
Claim combine_evaluations(const std::map<std::string_view, const Claim*>& latest) {
  Claim all{.kind = Kind::span_verdict, .verified = true};
  for (const auto& [name, claim] : latest) {
    all.verified = all.verified && claim->verified;
    all.time = std::max(all.time, claim->time);
  }
  return all;
}

}  // namespace

Verdict verdict_in(std::string_view cell) {
  if (cell == "true") return Verdict::verified;
  std::string word = lower_case(trimmed(cell));
  if (is_among(kNo, word) || is_among(kFailed, word)) return Verdict::rejected;
  if (is_among(kYes, word) || is_among(kPassed, word)) return Verdict::verified;
  if (is_among(kPending, word)) return Verdict::pending;
  std::ranges::replace(word, ',', '.');
  const std::optional<double> number = parse_number(word);
  if (number == 1.0) return Verdict::verified;
  return number == 0.0 ? Verdict::rejected : Verdict::unreadable;
}

std::optional<bool> verdict_of_evaluation(const Fields& fields) {
  const std::string label = lower_case(trimmed(fields[Field::label]));
  if (is_among(kPassed, label) || is_among(kFailed, label)) return is_among(kPassed, label);
  if (!names_success(fields[Field::evaluation])) return std::nullopt;
  const Verdict verdict = verdict_in(label.empty() ? fields[Field::score] : label);
  if (verdict != Verdict::verified && verdict != Verdict::rejected) return std::nullopt;
  return verdict == Verdict::verified;
}

bool supersedes(const Claim& later, const Claim& earlier) {
  if (later.time == 0 || earlier.time == 0) return true;
  if (later.time != earlier.time) return later.time > earlier.time;
  // Rows have an order. Spans have none, so their ties must fall the same way in any.
  if (later.kind >= Kind::table_outcome) return true;
  return std::tuple(!later.verified, later.text) > std::tuple(!earlier.verified, earlier.text);
}

void follow_responses(Recording& recording) {
  std::map<std::uint64_t, std::set<std::uint32_t>> traces_with;
  for (const Claim& claim : recording.claims) {
    if (claim.response != 0) traces_with[claim.response];
  }
  if (traces_with.empty()) return;
  for (std::size_t index = 0; index < recording.spans.size(); ++index) {
    const Span& span = recording.spans[index];
    const auto wanted = traces_with.find(span.response);
    if (wanted != traces_with.end()) wanted->second.insert(span.trace);
  }
  for (Claim& claim : recording.claims) {
    if (claim.response == 0) continue;
    const std::set<std::uint32_t>& traces = traces_with[claim.response];
    if (traces.empty() || traces.contains(claim.trace)) continue;
    claim.trace = std::ranges::min(traces, {},
                                   [&](std::uint32_t trace) { return recording.traces[trace].id; });
  }
}

Settled settle_result(std::span<const std::uint32_t> claims, const Recording& recording,
                      Notices& notices) {
  std::array<const Claim*, static_cast<std::size_t>(Kind::table_verdict) + 1> by_kind{};
  const auto standing = [&](Kind kind) -> auto& { return by_kind[static_cast<std::size_t>(kind)]; };
  std::map<std::string_view, const Claim*> evaluations;
  for (const std::uint32_t index : claims) {
    const Claim& claim = recording.claims[index];
    const Claim*& held =
        claim.kind == Kind::evaluation ? evaluations[claim.text] : standing(claim.kind);
    if (held != nullptr && claim.kind == Kind::table_outcome && claim.text != held->text) {
      notices.add(Notice::renamed_outcome, [&] {
        return fmt::format(
            "{}: trace {} already has another outcome, at {}. A trace is an attempt "
            "at one outcome, so the later row stands.",
            recording.describe(claim.place), recording.trace_id(claim.trace),
            recording.describe(held->place));
      });
    }
    if (held == nullptr || supersedes(claim, *held)) held = &claim;
  }

  const Claim evaluated = combine_evaluations(evaluations);
  const Claim*& from_spans = standing(Kind::span_verdict);
  if (!evaluations.empty() && (from_spans == nullptr || supersedes(evaluated, *from_spans))) {
    from_spans = &evaluated;
  }
  Settled settled;
  // A table is how people correct what a program said, so it comes last.
  for (const Kind kind : {Kind::span_outcome, Kind::table_outcome}) {
    if (standing(kind) != nullptr) settled.outcome = standing(kind)->text;
  }
  for (const Kind kind : {Kind::span_verdict, Kind::table_verdict}) {
    if (standing(kind) != nullptr) settled.verified = standing(kind)->verified;
  }
  return settled;
}

std::vector<BatchResult> corrected(std::vector<BatchResult> results) {
  std::ranges::stable_sort(results, {}, &BatchResult::time);
  std::vector<BatchResult> latest;
  std::map<std::tuple<std::string, std::string, Instant>, std::size_t> places;
  for (BatchResult& result : results) {
    // Without a key, only its time tells one result from another.
    const Instant when = result.outcome.empty() ? result.time : kDistantPast;
    const auto [place, is_new] =
        places.try_emplace({result.workload, result.outcome, when}, latest.size());
    const bool is_retry = !is_new && latest[place->second].verified == false &&
                          latest[place->second].time < result.time;
    if (is_new || is_retry) {
      place->second = latest.size();
      latest.push_back(std::move(result));
    } else if (result.verified.has_value()) {
      latest[place->second] = std::move(result);
    }
  }
  std::ranges::stable_sort(latest, {}, &BatchResult::time);
  return latest;
}

}  // namespace gputally::traces
