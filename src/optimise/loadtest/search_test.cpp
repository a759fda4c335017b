#include <gtest/gtest.h>

#include <queue>

#include "optimise/loadtest/conductor.h"
#include "optimise/loadtest/judge.h"

namespace gputally::loadtest {
namespace {

struct Engine {
  int slots = 1;
  double service_time = 1;
  double error_share = 0;
  double dies_at = 1e9;
  double interrupted_at = 1e9;
  double sender_rate = 1e9;  // The most that the simulated sender can send.

  [[nodiscard]] double capacity() const { return slots / service_time; }
};

// A server with a fixed service time and one queue, on a simulated clock. It finishes even the
// requests that were given up.
class Simulation : public Driver {
 public:
  explicit Simulation(const Engine& engine) : engine_(engine) {
    for (int slot = 0; slot < engine.slots; ++slot) {
      free_at_.push(0);
    }
  }

  [[nodiscard]] double elapsed() const override { return now_; }

  Playback play(const Schedule& schedule, double patience, const Sink& sink) override {
    const double origin = now_ + schedule.lead_in;
    Playback playback;
    for (const Arrival& arrival : schedule.arrivals) {
      // The sender learns of an outcome later than this, so stopping comes a little early here.
      const double deadline = origin + schedule.duration + patience;
      if (sink(serve(origin, arrival, deadline)) || arrival.time >= schedule.duration) continue;
      playback.stopped_at = arrival.time;
      break;
    }
    playback.interrupted = now_ > engine_.interrupted_at;
    return playback;
  }

 private:
  Outcome serve(double origin, const Arrival& arrival, double deadline) {
    const double due = origin + arrival.time;
    sent_at_ = std::max(due, sent_at_ + 1 / engine_.sender_rate);
    Outcome outcome{.scheduled = arrival.time, .lag = sent_at_ - due, .output_tokens = 10};
    errors_owed_ += engine_.error_share;
    if (due > engine_.dies_at || errors_owed_ >= 1) {
      errors_owed_ = 0;
      outcome.kind = due > engine_.dies_at ? Outcome::Kind::unreachable : Outcome::Kind::failed;
      now_ = std::max(now_, due);
      return outcome;
    }
    const double begins = std::max(sent_at_, free_at_.top());
    const double ends = begins + engine_.service_time;
    free_at_.pop();
    free_at_.push(ends);
    now_ = std::max(now_, std::min(ends, deadline));
    outcome.timings[Metric::latency] = std::min(ends, deadline) - due;
    if (ends > deadline) return outcome;
    outcome.kind = Outcome::Kind::completed;
    outcome.timings[Metric::ttft] = begins - due + engine_.service_time / 10;
    outcome.timings[Metric::tpot] = engine_.service_time / 10;
    return outcome;
  }

  Engine engine_;
  std::priority_queue<double, std::vector<double>, std::greater<>> free_at_;
  double now_ = 0;
  double sent_at_ = 0;
  double errors_owed_ = 0;
};

struct Found {
  Run run;
  std::optional<double> rate;
  std::optional<std::string> binding;
  double elapsed = 0;
};

Found search(const Engine& engine, const std::vector<std::string>& objectives,
             Settings settings = {}) {
  settings.objectives = parse_objectives(objectives).value();
  Simulation simulation(engine);
  const Observer observer{[](double, double) {}, [](const Run&) { return Result<void>(); }};
  Found found{conduct({}, simulation, settings, observer).value()};
  const Conclusion conclusion = conclude(found.run.stages, settings.objectives);
  if (conclusion.best) found.rate = found.run.stages[*conclusion.best].achieved_rate;
  found.binding = conclusion.binding;
  found.elapsed = simulation.elapsed();
  return found;
}

TEST(Search, FindsAKnownCapacityWithinATenth) {
  struct Case {
    std::string name;
    Engine engine;
    std::vector<std::string> objectives;
  };
  const Case cases[] = {
      {"one slot", {1, 0.05}, {"ttft.p90=1s"}},
      {"a few slots", {4, 0.1}, {"ttft.p90=500ms"}},
      {"a low rate", {2, 0.2}, {"ttft.p90=2s"}},
      {"a high rate", {16, 0.08}, {"ttft.p90=200ms"}},
      {"long replies", {64, 2}, {"ttft.p99=2s"}},
      {"only the queue tells", {8, 0.2}, {}},
      {"a clump of arrivals would mislead", {8, 0.1}, {"ttft.p90=200ms"}},
  };
  for (const Case& c : cases) {
    for (std::uint64_t seed = 1; seed <= 10; ++seed) {
      const Found found = search(c.engine, c.objectives, {.seed = seed});
      EXPECT_NEAR(found.rate.value_or(0) / c.engine.capacity(), 1, 0.1) << c.name << ", " << seed;
      EXPECT_TRUE(found.binding) << c.name;
      EXPECT_EQ(found.run.ending, Ending::complete) << c.name;
    }
  }
}

// With one slot, the share of requests that wait at all equals the load.
TEST(Search, ATightObjectiveBindsWellBelowCapacity) {
  const Found found = search({1, 0.01}, {"latency.p99=10s", "ttft.p50=1.001ms"});
  EXPECT_NEAR(found.rate.value_or(0), 50, 5);
  EXPECT_EQ(found.binding, "ttft.p50=1.001ms");
}

TEST(Search, SaysSoonThatNoRatePasses) {
  const Found too_slow = search({4, 0.1}, {"ttft.p90=1ms"});
  const Found too_faulty = search({4, 0.1, 0.5}, {"ttft.p90=1s"});
  EXPECT_EQ(too_slow.binding, "ttft.p90=1ms");
  EXPECT_EQ(too_faulty.binding, "errors=1%");
  for (const Found& found : {too_slow, too_faulty}) {
    EXPECT_FALSE(found.rate);
    EXPECT_LT(found.elapsed, 30);
  }
}

TEST(Search, ComesDownFromAStartThatIsTooHigh) {
  EXPECT_NEAR(search({4, 0.1}, {"ttft.p90=1s"}, {.start_rate = 2000}).rate.value_or(0), 40, 4);
}

TEST(Search, GivesALowerLimitWhereTheServerNeverFails) {
  const Found capped = search({100, 0.1}, {"ttft.p90=1s"}, {.max_rate = 50});
  EXPECT_NEAR(capped.rate.value_or(0), 50, 0.01);
  EXPECT_FALSE(capped.binding);
  EXPECT_FALSE(capped.run.stages.back().scout);

  const Found weak_sender = search({.slots = 100, .service_time = 0.1, .sender_rate = 100}, {});
  EXPECT_GT(weak_sender.rate, 75);
  EXPECT_LT(weak_sender.rate, 100);
  EXPECT_FALSE(weak_sender.binding);
}

TEST(Search, KeepsItsStagesHoweverItEnds) {
  const Found limited = search({4, 0.1}, {}, {.stage_duration = 20, .time_limit = 35});
  EXPECT_EQ(limited.run.ending, Ending::time_limit);
  EXPECT_LE(limited.elapsed, 35);
  const Found interrupted = search({.slots = 4, .service_time = 0.1, .interrupted_at = 5}, {});
  EXPECT_EQ(interrupted.run.ending, Ending::interrupted);
  const Found crashed = search({.slots = 4, .service_time = 0.1, .dies_at = 5}, {});
  EXPECT_EQ(crashed.run.ending, Ending::server_lost);
  for (const Found& found : {limited, interrupted, crashed}) {
    EXPECT_TRUE(found.rate);
  }
}

TEST(Stages, AGrowingQueueFailsWhileLatencyStillPasses) {
  const Found found = search({4, 0.1}, {"ttft.p99=1m"}, {.rates = {30, 50}});
  EXPECT_NEAR(found.rate.value_or(0), 30, 0.6);
  EXPECT_EQ(found.binding, kGrowingQueue);
  EXPECT_NEAR(found.run.stages.back().achieved_rate, 40, 2);

  const Found shown = search({4, 0.1}, {"ttft.p99=5s"}, {.rates = {30, 50, 80}});
  EXPECT_EQ(shown.binding, "ttft.p99=5s");
}

TEST(Stages, RequestsLeftOpenAreErrors) {
  const Found found = search({4, 0.1}, {}, {.rates = {80}, .stage_duration = 10, .patience = 1});
  const Stage& stage = found.run.stages.front();
  EXPECT_EQ(stage.requests(), 800);
  EXPECT_GT(stage.unfinished, 300);
  EXPECT_EQ(found.binding, "errors=1%");
}

TEST(Schedule, PoissonGapsVaryAsMuchAsTheirMean) {
  const Schedule schedule = poisson_schedule({.rate = 100, .requests = 10'000, .lead_in = 2}, 1);
  ASSERT_EQ(schedule.arrivals.size(), 10'200);
  EXPECT_LT(schedule.arrivals[199].time, 0);
  EXPECT_EQ(schedule.arrivals[200].row, 0);
  double squares = 0;
  for (std::size_t index = 1; index < schedule.arrivals.size(); ++index) {
    const double gap = schedule.arrivals[index].time - schedule.arrivals[index - 1].time;
    squares += (gap - 0.01) * (gap - 0.01);
  }
  EXPECT_NEAR(squares / 10'200 / (0.01 * 0.01), 1, 0.1);
}

TEST(Schedule, ATraceKeepsItsShapeAtAnyRate) {
  const std::vector<double> trace{0, 1, 1, 6};
  const auto times_at = [&](const Pace& pace) {
    std::vector<double> times;
    for (const Arrival& arrival : trace_schedule(pace, trace, 1).arrivals) {
      times.push_back(arrival.time);
    }
    return times;
  };
  EXPECT_EQ(times_at(recorded_pace(trace, 1, 60)), trace);
  EXPECT_EQ(times_at(recorded_pace(trace, 2, 1)), (std::vector<double>{0, 0.5, 0.5}));
  EXPECT_EQ(times_at({.rate = 1, .requests = 8}),
            (std::vector<double>{0, .5, .5, 3, 4, 4.5, 4.5, 7}));
}

}  // namespace
}  // namespace gputally::loadtest
