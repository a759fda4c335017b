#include "account/traces/assemble.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "account/traces/hash_tally.h"
#include "account/traces/results.h"
#include "account/traces/steps.h"
#include "base/core/parallel.h"

namespace gputally::traces {
namespace {

constexpr std::size_t kTracesInPart = 1024;
constexpr std::size_t kPartsInRound = 16;

struct Started {
  std::int64_t start = 0;
  std::uint32_t trace = 0;
};

// What one thread makes of some traces.
struct Part {
  std::vector<Trace> traces;
  std::vector<FoundStep> steps;
  Counts counts;
  Notices notices;
  bool simulated = false;
};

class Assembler {
 public:
  explicit Assembler(const Recording& recording)
      : recording_(recording),
        spans_(recording.spans, recording.traces.size()),
        claims_(recording.claims, recording.traces.size()),
        notices_(recording.notices) {}

  Result<Activity> assemble(Interval window) {
    const std::vector<Started> order = traces_in(window);
    activity_.traces.reserve(order.size());
    activity_.steps.reserve(recording_.spans.size());
    // In rounds, so that the steps are never all held twice.
    std::vector<Part> parts(kPartsInRound);
    for (std::span<const Started> rest = order; !rest.empty();) {
      const auto round = rest.first(std::min(rest.size(), kPartsInRound * kTracesInPart));
      const std::size_t count = (round.size() + kTracesInPart - 1) / kTracesInPart;
      TRY(try_parallel_for(count, [&](std::size_t index) {
        const auto from = round.subspan(index * kTracesInPart);
        return count_part(from.first(std::min(from.size(), kTracesInPart)), parts[index]);
      }));
      for (Part& part : std::span(parts).first(count)) {
        append(part);
      }
      rest = rest.subspan(round.size());
    }
    activity_.warnings = notices_.warnings();
    return std::move(activity_);
  }

 private:
  std::vector<Started> traces_in(Interval window) {
    std::vector<Started> order;
    for (std::uint32_t trace = 0; trace < recording_.traces.size(); ++trace) {
      const std::int64_t start = recording_.traces[trace].start;
      if (spans_[trace].empty()) {
        note_absent(trace);
      } else if (window.contains(instant_of(start))) {
        order.push_back({start, trace});
      }
    }
    std::ranges::sort(order, [&](const Started& a, const Started& b) {
      if (instant_of(a.start) != instant_of(b.start)) return a.start < b.start;
      const TraceKey& first = recording_.traces[a.trace];
      const TraceKey& second = recording_.traces[b.trace];
      return std::tie(recording_.names[first.spelling], first.id) <
             std::tie(recording_.names[second.spelling], second.id);
    });
    return order;
  }

  void note_absent(std::uint32_t trace) {
    if (claims_[trace].empty()) return;
    const Claim& claim = recording_.claims[claims_[trace].front()];
    // A ledger gives all such evaluations, but only the traces of the window.
    const bool stored = recording_.sources[claim.place.source].counts == Source::Counts::nothing;
    if (stored && claim.response != 0) return;
    notices_.add(Notice::no_such_trace, [&] {
      const bool has_id = recording_.traces[trace].id != otlp::Id{};
      return fmt::format(
          "{}: no span was read of {}, so its result is not counted.",
          recording_.describe(claim.place),
          has_id ? "trace " + recording_.trace_id(trace) : "the reply that was judged");
    });
  }

  Result<void> count_part(std::span<const Started> traces, Part& part) const {
    Tree tree(recording_);
    StepFinder finder(recording_, part.counts, part.notices);
    for (const Started& started : traces) {
      TRY(tree.build(spans_[started.trace], part.counts, part.notices));
      Trace trace{.id = recording_.trace_id(started.trace)};
      tree.describe(trace);
      settle_result(claims_[started.trace], recording_, trace, part.notices);
      const std::vector<FoundStep>& steps = finder.find(tree, trace.workflow);
      trace.step_count = steps.size();
      part.steps.insert(part.steps.end(), steps.begin(), steps.end());
      part.traces.push_back(std::move(trace));
      for (const Tree::Node& node : tree.nodes()) {
        part.simulated = part.simulated || node.span->simulated;
      }
    }
    return {};
  }

  // Leaves the part empty.
  void append(Part& part) {
    forget_responses_before(part.traces.front().interval.start);
    std::span<const FoundStep> rest = part.steps;
    for (Trace& trace : part.traces) {
      trace.first_step = activity_.steps.size();
      for (const FoundStep& found : rest.first(trace.step_count)) {
        if (!is_in_earlier_trace(found, trace)) activity_.steps.push_back(found.step);
      }
      rest = rest.subspan(trace.step_count);
      trace.step_count = activity_.steps.size() - trace.first_step;
      if (trace.step_count > 0 || !trace.outcome.empty() || trace.verified.has_value()) {
        activity_.traces.push_back(std::move(trace));
      }
    }
    for (const auto count : {&Counts::spans, &Counts::resent, &Counts::repeating_parents,
                             &Counts::seen_twice, &Counts::missing_parents}) {
      activity_.counts.*count += part.counts.*count;
    }
    notices_.add(std::exchange(part.notices, {}));
    activity_.simulated = activity_.simulated || part.simulated;
    part.counts = {};
    part.traces.clear();
    part.steps.clear();
  }

  // No later trace can overlap those calls, and a small table stays in the cache.
  void forget_responses_before(Instant start) {
    if (responses_.size() < 2 * responses_kept_) return;
    responses_.forget_if([&](std::uint32_t after_step) {
      return activity_.steps[after_step - 1].interval.end < start;
    });
    responses_kept_ = responses_.size();
  }

  // A gateway that is passed no context starts a trace of its own for the same call.
  bool is_in_earlier_trace(const FoundStep& found, const Trace& trace) {
    if (found.response == 0 || found.step.tokens == records::Tokens{}) return false;
    std::uint32_t& after_step = responses_[found.response];
    if (after_step != 0 && after_step <= trace.first_step &&
        coincide(activity_.steps[after_step - 1], found.step)) {
      enrich(activity_.steps[after_step - 1], found.step);
      ++activity_.counts.seen_twice;
      return true;
    }
    after_step = activity_.steps.size() + 1;
    return false;
  }

  const Recording& recording_;
  const ByTrace spans_;
  const ByTrace claims_;
  Notices notices_;
  HashTally responses_;  // From each reply to one past its step.
  std::size_t responses_kept_ = 0;
  Activity activity_;
};

}  // namespace

Result<Activity> assemble(Recording recording, Interval window) {
  recording.close();
  follow_responses(recording);
  Activity activity = TRY(Assembler(recording).assemble(window));
  activity.names = std::move(recording.names);
  activity.origins = std::move(recording.origins);
  activity.batch_results = corrected(std::move(recording.batch_results));
  std::erase_if(activity.batch_results,
                [&](const BatchResult& result) { return !window.contains(result.time); });
  return activity;
}

}  // namespace gputally::traces
