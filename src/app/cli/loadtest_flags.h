#pragma once

#include <string>
#include <vector>

#include "app/terminal/flags.h"
#include "optimise/loadtest/live.h"

namespace gputally::cli {

// What a load test sends, where, and how fast.
struct TrafficFlags {
  std::string model;
  std::string api_key_file;
  std::string ca_file;
  std::vector<std::string> headers;

  std::string input_tokens;
  std::string output_tokens;
  std::string prompts;
  std::string trace;
  std::string extra_body;

  bool expect_json = false;
  std::vector<std::string> expect_keys;
  std::string expect_pattern;
  std::string expect_answer;

  std::vector<std::string> rates;
  std::vector<std::string> speeds;
  std::string start_rate;
  std::string max_rate;
  std::string stage_duration;
  std::string warm_up;
  std::string timeout;
  std::string time_limit;
  std::string max_in_flight;
  std::string seed;

  void declare(Command& command);
  [[nodiscard]] Result<loadtest::Test> test_of(const std::string& url,
                                               const loadtest::Objectives& objectives) const;
  bool operator==(const TrafficFlags&) const = default;
};

// Unknown for empty text.
Result<std::optional<double>> number_flag(std::string_view flag, const std::string& text,
                                          double least, double most);

}  // namespace gputally::cli
