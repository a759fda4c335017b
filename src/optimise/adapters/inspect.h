#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "optimise/adapters/engines.h"

namespace gputally::adapters {

struct InspectRequest {
  Path folder;
  std::vector<Path> candidates;
  std::size_t copies = 12;
  std::size_t kv_tokens = 32'768;  // For each fine-tune.
  std::size_t rank = 16;           // Supposed, for a checkpoint.
};

struct Candidate {
  enum class Fit : std::uint8_t {
    no,
    shapes,   // Nothing speaks against it, and nothing more can be known.
    related,  // Its weights are near the checkpoint's.
    exact,    // It has the digest in the adapter's manifest.
  };

  std::string folder;
  Fit fit = Fit::no;
  std::optional<double> distance;  // From the checkpoint, as a share of the weights' own size.
  std::string words;
};

std::string_view name_of(Candidate::Fit fit);

// In bytes. Either way, each fine-tune has the same room for its KV cache.
struct PoolMemory {
  std::size_t copies = 0;
  std::size_t kv_tokens = 0;
  std::size_t rank = 0;
  double weights = 0;
  double adapter = 0;
  double kv_cache = 0;

  [[nodiscard]] double dedicated() const {
    return static_cast<double>(copies) * (weights + kv_cache);
  }
  [[nodiscard]] double pooled() const {
    return weights + static_cast<double>(copies) * (adapter + kv_cache);
  }
};

struct Inspection {
  struct Checkpoint {
    std::string family;
    std::string type_name;  // Of most of its bytes.
    std::size_t tensors = 0;
    std::uint64_t parameters = 0;
  };
  struct Lora {
    // Modules of one kind, rank and scale.
    struct Group {
      std::string kind;
      std::size_t rank = 0;
      double scale = 0;
      std::size_t count = 0;
    };

    std::string method;
    std::string declared_base;
    std::string name;
    std::string digest;
    std::size_t rank = 0;
    std::vector<Group> groups;
    std::size_t whole_tensors = 0;
    std::vector<Loading> loadings;
  };

  std::string folder;
  std::uint64_t bytes = 0;
  std::optional<Checkpoint> checkpoint;  // It has one of these two.
  std::optional<Lora> adapter;
  std::vector<Candidate> candidates;  // The likeliest first.
  std::optional<std::string> base;    // Only if one candidate stands out.
  std::optional<PoolMemory> memory;
  std::vector<std::string> notes;
};

Result<Inspection> inspect(const InspectRequest& request);

}  // namespace gputally::adapters
