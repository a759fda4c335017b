#include "optimise/loadtest/tally.h"

#include <algorithm>
#include <cmath>

namespace gputally::loadtest {
namespace {

constexpr std::size_t kMostGaps = 2'000'000;
constexpr std::size_t kMostCauses = 10;

// The value by which one request meets or misses an objective, where it has one.
std::optional<double> own_value(Outcome& outcome, const Objective& objective) {
  if (objective.metric == Metric::errors) return outcome.kind == Outcome::Kind::completed ? 0 : 1;
  if (outcome.kind != Outcome::Kind::completed) return std::nullopt;
  if (objective.metric == Metric::quality) return outcome.good.value_or(true) ? 1 : 0;
  if (objective.metric != Metric::itl) return outcome.timings[objective.metric];
  if (outcome.gaps.empty()) return std::nullopt;
  return percentile_of(outcome.gaps, objective.percentile.value_or(50));
}

// The share of the requests that may miss an objective. It is all of them where single requests
// settle nothing: for a mean, and for gaps, which are pooled.
double allowed_share(const Objective& objective) {
  if (objective.metric == Metric::errors) return objective.limit;
  if (objective.metric == Metric::quality) return 1 - objective.limit;
  return objective.metric == Metric::itl ? 1 : 1 - objective.percentile.value_or(0) / 100;
}

}  // namespace

std::optional<double> Tally::Mean::value() const {
  if (weight == 0) return std::nullopt;
  return sum / weight;
}

Tally::Tally(Objectives objectives, std::size_t planned_requests)
    : objectives_(with_error_limit(std::move(objectives))),
      planned_(planned_requests),
      violations_(objectives_.size()) {}

void Tally::add(Outcome outcome) {
  if (outcome.scheduled < 0) return;
  lags_.push_back(outcome.lag);
  counts_.held_back += outcome.held_back ? 1 : 0;
  counts_.resent += outcome.resent ? 1 : 0;
  repeated_.add(outcome.repeated ? 1 : 0);

  if (outcome.kind == Outcome::Kind::completed) {
    add_completed(outcome);
  } else if (outcome.kind == Outcome::Kind::unfinished) {
    ++counts_.unfinished;
    points_.push_back({outcome.scheduled, outcome.timings[Metric::latency].value_or(0)});
  } else {
    add_failed(outcome.cause);
  }
  check_objectives(outcome);
}

void Tally::add_completed(const Outcome& outcome) {
  ++counts_.completed;
  for (const Metric metric : kTimings) {
    if (outcome.timings[metric]) samples_[metric].push_back(*outcome.timings[metric]);
  }
  for (const double gap : outcome.gaps) {
    add_gap(gap);
  }
  points_.push_back({outcome.scheduled, outcome.timings[Metric::ttft].value_or(0),
                     outcome.timings[Metric::tpot].value_or(0)});

  const auto input_tokens = static_cast<double>(outcome.input_tokens);
  input_.add(input_tokens);
  output_.add(static_cast<double>(outcome.output_tokens));
  counts_.tokens_estimated = counts_.tokens_estimated || outcome.tokens_estimated;
  if (outcome.good) quality_.add(*outcome.good ? 1 : 0);
  if (outcome.asked_tokens) asked_.add(static_cast<double>(*outcome.asked_tokens));
  if (outcome.cached_tokens) cached_.add(static_cast<double>(*outcome.cached_tokens), input_tokens);
}

// Past kMostGaps, an even sample of them is kept.
void Tally::add_gap(double gap) {
  std::vector<double>& gaps = samples_[Metric::itl];
  if (gaps_seen_++ < kMostGaps) return gaps.push_back(gap);
  const std::size_t place = std::uniform_int_distribution<std::size_t>(0, gaps_seen_ - 1)(random_);
  if (place < kMostGaps) gaps[place] = gap;
}

void Tally::add_failed(const std::string& cause) {
  ++counts_.failed;
  // A server may put a request's id in every message.
  const bool has_room = counts_.causes.size() < kMostCauses || counts_.causes.contains(cause);
  ++counts_.causes[has_room ? cause : "other causes"];
}

void Tally::check_objectives(Outcome& outcome) {
  bool useful = outcome.kind == Outcome::Kind::completed && outcome.good.value_or(true);
  for (std::size_t index = 0; index < objectives_.size(); ++index) {
    const std::optional<double> value = own_value(outcome, objectives_[index]);
    if (!value || objectives_[index].met_by(*value)) continue;
    ++violations_[index];
    useful = false;
  }
  useful_ += useful ? 1 : 0;
}

bool Tally::doomed() const {
  for (std::size_t index = 0; index < objectives_.size(); ++index) {
    const double allowed = allowed_share(objectives_[index]) * static_cast<double>(planned_);
    if (static_cast<double>(violations_[index]) > allowed + 1e-6) return true;
  }
  return false;
}

// Compares the first requests with the last. Each is taken as if its reply had the mean length, so
// that a queue shows, and so does a batch that slows as it grows, but a long reply does not.
void Tally::find_growth(Stage& stage) const {
  const std::size_t end_size = std::max<std::size_t>(3, points_.size() / 25);
  if (points_.size() < 2 * end_size) return;
  std::vector<Point> points = points_;
  std::ranges::sort(points, {}, &Point::scheduled);
  const double later_tokens = std::max(0.0, stage.output_tokens.value_or(1) - 1);
  const auto median_time = [&](std::span<const Point> part) {
    std::vector<double> times;
    for (const Point& point : part) {
      times.push_back(point.wait + point.time_per_token * later_tokens);
    }
    return percentile_of(times, 50);
  };
  const auto first = std::span<const Point>(points).first(end_size);
  const auto last = std::span<const Point>(points).last(end_size);
  const double apart = last[end_size / 2].scheduled - first[end_size / 2].scheduled;
  // A burst in a trace may hold nearly all of a stage's requests, and then says little of its rate.
  const double growth =
      (median_time(last) - median_time(first)) / std::max(apart, *stage.duration / 2);
  stage.queue_growth = growth;
  // Random arrivals alone move a queue by about the root of their number.
  constexpr double kLeastGrowth = 0.02;
  stage.queue_grows = growth > std::max(kLeastGrowth, 1 / std::sqrt(points.size()));
}

Stage Tally::stage(double duration) const {
  Stage stage = counts_;
  stage.duration = duration;
  for (const Metric metric : kTimings) {
    stage.timings[metric] = summarise(samples_[metric], objectives_);
  }
  stage.lag = summarise(lags_);
  stage.fell_behind = stage.lag.at(99) > kMostLag;
  stage.quality = quality_.value();
  stage.input_tokens = input_.value();
  stage.output_tokens = output_.value();
  stage.asked_tokens = asked_.value();
  stage.cached_share = cached_.value();
  stage.repeated_share = repeated_.value();

  find_growth(stage);
  // Replies that take longer and longer are spread over more time than their requests were.
  const double stretched = duration * (1 + std::max(0.0, stage.queue_growth.value_or(0)));
  stage.achieved_rate = static_cast<double>(stage.completed) / stretched;
  stage.goodput = static_cast<double>(useful_) / stretched;
  return stage;
}

}  // namespace gputally::loadtest
