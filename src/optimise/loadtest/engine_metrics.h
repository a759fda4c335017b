#pragma once

#include <map>
#include <string>
#include <string_view>

#include "optimise/loadtest/stage.h"

namespace gputally::loadtest {

// Sums up scrapes of a vLLM, SGLang or llama.cpp server over a stage, under names of our own.
class EngineMetrics {
 public:
  // Prometheus text. What cannot be read is passed over.
  void add(std::string_view scrape);

  // Gauges as their mean and peak, and counters as their increase.
  [[nodiscard]] ServerRecord record() const;

 private:
  struct Course {
    double first = 0;
    double last = 0;
    double peak = 0;
    double sum = 0;
    int readings = 0;
  };

  std::map<std::string, Course> courses_;
  std::map<std::string, std::string> settings_;
};

}  // namespace gputally::loadtest
