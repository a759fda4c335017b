#include "optimise/loadtest/conductor.h"

#include <algorithm>
#include <cmath>

#include "optimise/loadtest/judge.h"
#include "optimise/loadtest/search.h"
#include "optimise/loadtest/tally.h"

namespace gputally::loadtest {
namespace {

constexpr std::size_t kWarmUpRequests = 3;
constexpr double kFirstPatience = 60;
constexpr double kMostRequests = 1'000'000;  // In one stage, which bounds its memory.
constexpr std::size_t kMostStages = 100;

// A stage lasts long enough for its requests, within a range of time, and for some whole replies.
struct Length {
  double requests = 0;
  double shortest = 0;
  double longest = 0;
  double replies = 0;
};
constexpr Length kScout{.requests = 30, .shortest = 1.5, .longest = 4, .replies = 6};
constexpr Length kFull{.requests = 400, .shortest = 10, .longest = 25, .replies = 12};
constexpr double kLongestChosen = 120;

class Conductor {
 public:
  Conductor(Run run, Driver& driver, const Settings& settings, const Observer& observer)
      : run_(std::move(run)), driver_(driver), settings_(settings), observer_(observer) {}

  Result<Run> conduct() {
    TRY(warm_up());
    while (run_.ending == Ending::complete && run_.stages.size() < kMostStages) {
      const std::optional<Planned> planned = plan_next();
      if (!planned) break;
      if (!run_.stages.empty()) settle();
      if (run_.ending == Ending::complete) TRY(run_stage(*planned));
    }
    if (!run_.stages.empty()) return std::move(run_);
    if (run_.ending == Ending::interrupted) return failure("interrupted before any stage finished");
    return failure("no stage fits in the time limit",
                   "Raise --time-limit, or shorten --stage-duration or the replies.");
  }

 private:
  struct Planned {
    Pace pace;
    bool scout = false;
    bool searching = false;
  };

  [[nodiscard]] double time_left() const { return settings_.time_limit - driver_.elapsed(); }

  // One request on its own.
  Outcome probe(std::size_t row, double patience) {
    Outcome outcome;
    const auto keep = [&](Outcome one) {
      outcome = std::move(one);
      return true;
    };
    const Schedule alone{.arrivals = {{0, row}}, .measured = 1};
    if (driver_.play(alone, std::min(patience, time_left()), keep).interrupted) {
      run_.ending = Ending::interrupted;
    }
    return outcome;
  }

  Result<void> warm_up() {
    std::vector<double> times;
    for (std::size_t row = 0; row < kWarmUpRequests && run_.ending == Ending::complete; ++row) {
      const Outcome outcome = probe(row, times.empty() ? first_patience() : patience());
      if (row == 0 && outcome.kind == Outcome::Kind::unreachable) {
        return failure(run_.url + ": " + outcome.cause,
                       "Check the URL, and that the server is up.");
      }
      if (row == 0 && outcome.kind == Outcome::Kind::refused) {
        return failure(run_.url + ": " + outcome.cause,
                       "Check the URL, --model, GPUTALLY_API_KEY and the size of the requests.");
      }
      if (outcome.kind == Outcome::Kind::unfinished) break;
      if (outcome.kind != Outcome::Kind::completed) continue;
      times.push_back(*outcome.timings[Metric::latency]);
      reply_time_ = percentile_of(times, 50);
    }
    lone_reply_time_ = reply_time_;
    return {};
  }

  // A server may go on with requests that were given up. One more request queues behind them all.
  void settle() {
    const Stage& last = run_.stages.back();
    if (last.unfinished == 0 && last.failed == 0) return;
    if (probe(0, 3 * patience()).kind != Outcome::Kind::unreachable) return;
    if (probe(0, patience()).kind == Outcome::Kind::unreachable) run_.ending = Ending::server_lost;
  }

  [[nodiscard]] double first_patience() const {
    return settings_.patience.value_or(std::min(kFirstPatience, settings_.time_limit / 3));
  }

  [[nodiscard]] double patience() const {
    double patience = std::max(10.0, 10 * reply_time_);
    for (const Objective& objective : settings_.objectives) {
      if (is_timing(objective.metric)) patience = std::max(patience, 2 * objective.limit);
    }
    return settings_.patience.value_or(patience);
  }

  [[nodiscard]] double duration_at(double rate, const Length& length) const {
    const double for_requests = std::clamp(length.requests / rate, length.shortest, length.longest);
    const double chosen = std::clamp(length.replies * reply_time_, for_requests, kLongestChosen);
    // A search takes about ten stages, and a short time limit should still see it through.
    const std::size_t stages = settings_.rates.empty() ? 8 : 2 * settings_.rates.size();
    return std::min(chosen, settings_.time_limit / static_cast<double>(stages));
  }

  [[nodiscard]] Pace pace_of(Step step) const {
    double duration = settings_.stage_duration.value_or(duration_at(step.rate, kFull));
    if (step.scout) duration = std::min(duration, duration_at(step.rate, kScout));
    const double requests = std::clamp(std::round(step.rate * duration), 1.0, kMostRequests);
    const double lead_in = settings_.lead_in.value_or(std::min(2 * reply_time_, duration / 2));
    return {step.rate, static_cast<std::size_t>(requests),
            std::min(lead_in, kMostRequests / step.rate)};
  }

  [[nodiscard]] SearchRange search_range() const {
    // One request at a time keeps a server with a single slot just busy.
    const double single_file = std::min(1 / lone_reply_time_, 16.0);
    const double start = std::min(settings_.start_rate.value_or(single_file), settings_.max_rate);
    return {std::min(start, single_file) / 8, start, settings_.max_rate};
  }

  [[nodiscard]] std::optional<Planned> plan_next() const {
    const std::size_t done = run_.stages.size();
    if (!settings_.rates.empty()) {
      if (done == settings_.rates.size()) return std::nullopt;
      return Planned{pace_of({settings_.rates[done]})};
    }
    if (!settings_.speeds.empty()) {
      if (done == settings_.speeds.size()) return std::nullopt;
      const double share = 0.8 * time_left() / static_cast<double>(settings_.speeds.size() - done);
      return Planned{replay(settings_.speeds[done], settings_.stage_duration.value_or(share))};
    }
    if (done == 0 && !settings_.trace.empty() && !settings_.start_rate) {
      const double longest = settings_.stage_duration.value_or(duration_at(1, kFull));
      const Pace recorded = replay(1, longest);
      const bool sparse = static_cast<double>(recorded.requests) / recorded.rate > 2 * longest;
      if (!sparse && recorded.rate <= settings_.max_rate) return Planned{recorded, true};
    }
    const std::optional<Step> step = next_step(run_.stages, settings_.objectives, search_range());
    if (!step) return std::nullopt;
    return Planned{pace_of(*step), step->scout, true};
  }

  [[nodiscard]] Pace replay(double speed, double longest) const {
    Pace pace = recorded_pace(settings_.trace, speed, std::max(0.0, longest));
    pace.lead_in = std::min(settings_.lead_in.value_or(0), kMostRequests / pace.rate);
    return pace;
  }

  Result<void> run_stage(const Planned& planned) {
    const Schedule schedule = settings_.trace.empty()
                                  ? poisson_schedule(planned.pace, settings_.seed)
                                  : trace_schedule(planned.pace, settings_.trace, settings_.seed);
    const double spare = time_left() - schedule.lead_in - schedule.duration;
    if (spare < std::min(2 * reply_time_, patience())) {
      run_.ending = Ending::time_limit;
      return {};
    }

    observer_.stage_begins(planned.pace.rate, schedule.lead_in + schedule.duration);
    Tally tally(settings_.objectives, schedule.measured);
    const auto add = [&](Outcome outcome) {
      tally.add(std::move(outcome));
      // A search has nothing to learn from overloading the server any longer.
      return !planned.searching || planned.scout || !tally.doomed();
    };
    const Playback playback = driver_.play(schedule, std::min(patience(), spare), add);
    if (playback.interrupted) {
      run_.ending = Ending::interrupted;
      return {};
    }

    Stage stage = tally.stage(playback.stopped_at.value_or(schedule.duration));
    stage.scout = planned.scout;
    stage.offered_rate = planned.pace.rate;
    stage.stopped_early = playback.stopped_at.has_value();
    stage.peak_in_flight = playback.peak_in_flight;
    stage.sender_cpu = playback.cpu;
    stage.server = playback.server;
    // Replies slow down under load, and the next stage must outlast them.
    if (judge(stage, settings_.objectives).passed()) {
      reply_time_ = stage.timings[Metric::latency].at(50).value_or(reply_time_);
    }
    run_.stages.push_back(std::move(stage));
    return observer_.stage_ended(run_);
  }

  Run run_;
  Driver& driver_;
  const Settings& settings_;
  const Observer& observer_;
  double reply_time_ = 0.1;  // Stands until a request succeeds.
  double lone_reply_time_ = 0;
};

}  // namespace

Result<Run> conduct(Run run, Driver& driver, const Settings& settings, const Observer& observer) {
  return Conductor(std::move(run), driver, settings, observer).conduct();
}

}  // namespace gputally::loadtest
