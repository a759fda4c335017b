#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace gputally::adapters {

// One token of a greedy reply.
struct Step {
  std::string token;
  double log_probability = 0;
  std::map<std::string, double> alternatives;  // The likeliest tokens at this place.
};

using Reply = std::vector<Step>;

// Two greedy replies have seen the same text until they part, so each is compared up to and with
// its first different token.
struct Score {
  std::size_t tokens = 0;
  std::size_t same_replies = 0;
  double agreement = 0;  // The share of those tokens that are the same.
  double drift = 0;      // The mean distance in the log-probability of the reference's token.
};

Score score(const std::vector<Reply>& reference, const std::vector<Reply>& replies);

struct Thresholds {
  double least_agreement = 0.9;
  double most_drift = 0.1;
};

struct BehaviourCheck {
  std::size_t prompts = 0;
  Thresholds thresholds;
  Score adapter;
  Score base;
  std::vector<std::string> faults;  // It passed if there are none.
  // What was asked for each, as "MODEL at URL".
  std::string tuned_source;
  std::string adapter_source;
  std::string base_source;
};

std::vector<std::string> faults_of(const Score& adapter, const Score& base,
                                   const Thresholds& thresholds);

// Everyday requests, for a user who has none of their own.
std::vector<std::string> usual_prompts();

}  // namespace gputally::adapters
