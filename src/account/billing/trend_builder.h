#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "account/billing/bill.h"
#include "account/billing/tally.h"
#include "account/billing/terms.h"

namespace gputally::billing {

// Sums admitted records over time, for charts.
class TrendBuilder {
 public:
  static constexpr std::size_t kMostCards = 256;

  struct BandStep {
    records::TotalGpuTime time = 0;
    __int128 nanos = 0;
  };
  struct CardStep {
    records::TotalGpuTime existed = 0;
    records::TotalGpuTime observed = 0;
    records::TotalGpuTime held = 0;
    ActivitySums activity;
  };
  struct Strip {
    std::string model;
    std::vector<CardStep> steps;  // Empty for a card that is left out.
  };
  // Where the records of one line go.
  struct Route {
    std::vector<BandStep>* band = nullptr;
    Strip* strip = nullptr;
    double nanos_per_time = 0;
    double nanos_per_millijoule = 0;
  };

  // Under a filter, activity is only that which the holders had to themselves.
  TrendBuilder(const std::vector<Interval>& steps, Measure measure, bool filtered);

  Route route_for(const records::Line& line, const Terms& terms);
  void add(const records::Record& record, const Route& route);
  [[nodiscard]] Trend finish(const Scope& scope) const;

 private:
  struct Step {
    Interval interval;
    records::TotalGpuTime time = 0;
    records::TotalGpuTime held = 0;
    ActivitySums activity;
  };
  struct CardKey {
    std::string cluster;
    std::string node;
    bool inferred = false;
    std::size_t name_length = 0;  // Puts card 2 before card 10.
    std::string name;
    std::string uuid;
    auto operator<=>(const CardKey&) const = default;
  };

  Strip& strip_for(const records::Line& line);
  void add_part(const records::Record& record, const Route& route, std::size_t step,
                double fraction);
  [[nodiscard]] std::vector<Trend::Band> bands() const;
  [[nodiscard]] Trend::Cell cell(const CardStep& card, Interval step, const Scope& scope) const;

  Measure measure_;
  bool filtered_;
  std::vector<Step> steps_;
  std::size_t last_step_ = 0;
  std::map<std::pair<records::Kind, std::string>, std::vector<BandStep>> bands_;
  std::map<CardKey, Strip> strips_;
  std::set<CardKey> shown_;  // The first kMostCards so far.
};

}  // namespace gputally::billing
