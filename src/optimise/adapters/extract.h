#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "optimise/adapters/settings.h"
#include "optimise/adapters/verdict.h"

namespace gputally::adapters {

// Called before each tensor, with the share of the model's bytes that is done.
using Progress = std::function<void(double share, const std::string& tensor)>;

struct ExtractRequest {
  Path base;
  Path tuned;
  Path out;
  std::string base_name;  // For adapter_config.json. Empty means the base's folder.
  RankSearch search;
  std::set<Engine> engines;  // With llama.cpp among them, GGUF is written too.
  Progress progress;
};

struct Extraction {
  Decision decision;
  std::vector<SettingChange> settings;
  std::string base_digest;
  std::string source_digest;
  std::uint64_t source_bytes = 0;
  std::size_t resumed = 0;  // Tensors that shards or an earlier run had done.

  struct Written {
    Path folder;
    std::string name;
    std::string digest;
    std::uint64_t bytes = 0;
    std::vector<Loading> loadings;
  };
  std::optional<Written> adapter;
};

// Does whatever shards and earlier runs have left, then decides and writes.
Result<Extraction> extract(const ExtractRequest& request);

struct ShardResult {
  std::size_t tensors = 0;  // Its own.
  std::size_t resumed = 0;
  std::size_t all_tensors = 0;
};

// Analyses every `count`th tensor by size, from `index`, and leaves the rest to `extract`.
Result<ShardResult> extract_shard(const ExtractRequest& request, std::size_t index,
                                  std::size_t count);

// Absolute, and without dots or a last slash.
Path full_path(const Path& path);

}  // namespace gputally::adapters
