#pragma once

#include <random>
#include <vector>

#include "optimise/loadtest/outcome.h"
#include "optimise/loadtest/stage.h"

namespace gputally::loadtest {

// Sums outcomes, in any order, into a stage.
class Tally {
 public:
  Tally(Objectives objectives, std::size_t planned_requests);

  void add(Outcome outcome);
  // Whether an objective is lost, however well all the other planned requests go.
  [[nodiscard]] bool doomed() const;
  // `duration` is how long requests were sent for.
  [[nodiscard]] Stage stage(double duration) const;

 private:
  // One request's part in the trend.
  struct Point {
    double scheduled = 0;
    double wait = 0;
    double time_per_token = 0;
  };

  struct Mean {
    double sum = 0;
    double weight = 0;

    void add(double part, double of = 1) {
      sum += part;
      weight += of;
    }
    [[nodiscard]] std::optional<double> value() const;
  };

  void add_completed(const Outcome& outcome);
  void add_gap(double gap);
  void add_failed(const std::string& cause);
  void check_objectives(Outcome& outcome);
  void find_growth(Stage& stage) const;

  Objectives objectives_;
  std::size_t planned_;
  std::vector<std::size_t> violations_;  // For each objective.

  Stage counts_;
  std::size_t useful_ = 0;
  ByTiming<std::vector<double>> samples_;
  std::size_t gaps_seen_ = 0;
  std::minstd_rand random_;
  std::vector<double> lags_;
  std::vector<Point> points_;
  Mean quality_, input_, output_, asked_, cached_, repeated_;
};

}  // namespace gputally::loadtest
