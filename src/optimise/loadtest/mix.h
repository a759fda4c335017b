#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "optimise/loadtest/quality.h"

// The requests that every stage sends, in the same order.
namespace gputally::loadtest {

inline constexpr std::int64_t kMostTokens = 10'000'000;
inline constexpr std::size_t kMostRows = 1'000'000;

struct Prompt {
  std::string text;    // What the user says,
  std::string fields;  // and any other members of the request, such as messages, as a JSON object.
  std::optional<std::int64_t> max_tokens;
  Expectation expectation;
};

struct Size {
  std::int64_t input_tokens = 0;
  std::int64_t output_tokens = 0;
};

struct Trace {
  std::vector<double> times;  // Rising from 0 to something more.
  std::vector<Size> sizes;
};

// JSON Lines or a JSON list; a table with a prompt column; or a .txt file with a prompt a line.
Result<std::vector<Prompt>> read_prompts(const std::string& path);
// A table of times with input and output tokens.
Result<Trace> read_trace(const std::string& path);

// A count of tokens from 1 to kMostTokens.
Result<std::int64_t> token_count(std::optional<double> number);

struct Mix {
  std::vector<Size> sizes;      // At least one.
  std::vector<Prompt> prompts;  // Without any, prompts of those sizes are made up.
  Expectation expectation;      // Of every reply.
  std::string fields;           // Members for every request, as a JSON object.

  [[nodiscard]] bool has_checks() const;
};

}  // namespace gputally::loadtest
