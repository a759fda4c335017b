#pragma once

#include <random>
#include <string>
#include <unordered_set>

#include "optimise/loadtest/mix.h"

namespace gputally::loadtest {

// What a reply is measured against.
struct Asked {
  Expectation expectation;
  std::int64_t input_tokens = 0;             // An estimate, for a server that counts none.
  std::optional<std::int64_t> asked_tokens;  // Where the reply should run to a set length.
  bool repeated = false;
};

struct Written {
  std::string json;
  Asked asked;
};

struct Dialect {
  std::string model;
  bool chat = true;
  bool ignores_eos = false;  // Whether the engine can be told to go on to max_tokens.
};

// Refuses text that cannot be a Mix's `fields`.
Result<void> check_fields(const std::string& text);

// Writes the body of the request for each row of a mix, which must outlive it.
class RequestWriter {
 public:
  // Made-up prompts follow from the seed, which should differ from run to run: the server's prefix
  // cache outlasts a test.
  RequestWriter(const Mix& mix, Dialect dialect, std::uint64_t seed)
      : mix_(mix), dialect_(std::move(dialect)), random_(seed) {}

  Written write(std::size_t row);

 private:
  std::string made_up(std::int64_t tokens);

  const Mix& mix_;
  Dialect dialect_;
  std::mt19937_64 random_;
  std::unordered_set<std::size_t> sent_;  // Hashes of the user's own prompts.
};

}  // namespace gputally::loadtest
