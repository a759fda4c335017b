#include "io/tensors/checkpoint.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "io/tensors/digest.h"
#include "io/tensors/json_object.h"
#include "io/tensors/safetensors.h"

namespace gputally::tensors {
namespace {

namespace fs = std::filesystem;
using simdjson::SUCCESS;

constexpr const char* kSingleFile = "model.safetensors";
constexpr const char* kIndex = "model.safetensors.index.json";
constexpr std::uint64_t kMostJsonMib = 256;

// By its name alone: in the hub's cache every file is a link that leads out of the folder.
bool stays_inside(const std::string& name) {
  const Path path(name);
  const bool climbs = std::find(path.begin(), path.end(), "..") != path.end();
  return !path.empty() && path.is_relative() && !climbs && !name.contains('\0');
}

Result<Tensors> open_shards(const Path& folder) {
  const std::string index = folder / kIndex;
  simdjson::dom::parser parser;
  const simdjson::dom::object root =
      TRY(parse_object(parser, TRY(read_whole(index, kMostJsonMib)), index));
  simdjson::dom::object weight_map;
  if (root["weight_map"].get(weight_map) != SUCCESS) {
    return bad_input(index + ": has no weight_map", kFetchAgain);
  }
  std::map<std::string, Tensors> shards;
  Tensors tensors;
  for (const auto [key, value] : weight_map) {
    std::string_view text;
    const std::string shard(value.get(text) == SUCCESS ? text : "");
    if (!stays_inside(shard)) {
      return bad_input(
          fmt::format("{}: puts {} in \"{}\", which is outside its folder", index, key, shard),
          "An index may name only files beside it. Check where this model came from.");
    }
    if (!shards.contains(shard)) shards[shard] = TRY(open_safetensors(folder / shard)).tensors;
    auto tensor = shards[shard].extract(std::string(key));
    if (!tensor) {
      return bad_input(
          fmt::format("{}: lacks {}, which the index puts there", (folder / shard).string(), key),
          "The shards and the index are from different saves: download them again.");
    }
    tensors.insert(std::move(tensor));
  }
  // Loaders take whole shards, so what the index leaves out is part of the model too.
  for (auto& [shard, unlisted] : shards) {
    tensors.merge(unlisted);
  }
  return tensors;
}

std::unexpected<Error> no_weights_in(const Path& folder) {
  std::error_code error;
  std::set<Path> files;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    files.insert(entry->path());
  }
  if (error) {
    return bad_input(
        fmt::format("{}: is not a model's folder: {}", folder.string(), error.message()),
        "Give the folder that holds config.json and model.safetensors.");
  }
  for (const Path& file : files) {
    const std::string name = file.filename();
    if (name == "adapter_config.json") {
      return bad_input(folder.string() + ": is an adapter, not a whole model",
                       "See what it is with `gputally adapter inspect`.");
    }
    if (name.ends_with(".safetensors") && name.contains("-of-")) {
      return bad_input(fmt::format("{}: is a shard, but {} is missing", file.string(), kIndex),
                       "Download the index too.");
    }
    const bool pickled = name.starts_with("pytorch_model") || name.ends_with(".pt") ||
                         name.ends_with(".pth") || name.ends_with(".ckpt");
    if (pickled) {
      return bad_input(file.string() + ": holds pickled weights, which are never opened",
                       "Save the model again with save_pretrained, which writes safetensors.");
    }
    if (name.ends_with(".gguf")) {
      return bad_input(file.string() + ": is GGUF, whose weights are mostly quantised",
                       "Give the safetensors checkpoint that it was converted from.");
    }
  }
  return bad_input(fmt::format("{}: has neither {} nor {}", folder.string(), kSingleFile, kIndex),
                   "Give the folder that holds config.json and the weights.");
}

// Older files write a merge as "a b", and newer ones as ["a", "b"].
std::string spelling_of(simdjson::dom::element entry) {
  if (std::string_view text; entry.get(text) == SUCCESS) return std::string(text);
  simdjson::dom::array parts;
  if (entry.get(parts) != SUCCESS) return {};
  std::string joined;
  for (const simdjson::dom::element part : parts) {
    if (std::string_view text; part.get(text) == SUCCESS) {
      joined.append(joined.empty() ? "" : " ").append(text);
    }
  }
  return joined;
}

}  // namespace

Result<Tensors> open_checkpoint(const Path& folder) {
  if (is_present(folder / kSingleFile)) return TRY(open_safetensors(folder / kSingleFile)).tensors;
  if (is_present(folder / kIndex)) return open_shards(folder);
  return no_weights_in(folder);
}

Result<std::optional<std::string>> vocabulary_digest(const Path& folder) {
  const std::string path = folder / "tokenizer.json";
  if (!is_present(path)) return std::nullopt;
  simdjson::dom::parser parser;
  const simdjson::dom::object root =
      TRY(parse_object(parser, TRY(read_whole(path, kMostJsonMib)), path));

  std::map<std::uint64_t, std::string_view> tokens;
  std::uint64_t id = 0;
  if (simdjson::dom::object ids; root.at_pointer("/model/vocab").get(ids) == SUCCESS) {
    for (const auto [token, value] : ids) {
      if (value.get(id) == SUCCESS) tokens[id] = token;
    }
  }
  simdjson::dom::array list;
  if (root["added_tokens"].get(list) == SUCCESS) {
    for (const simdjson::dom::element added : list) {
      std::string_view token;
      if (added["id"].get(id) == SUCCESS && added["content"].get(token) == SUCCESS) {
        tokens[id] = token;
      }
    }
  }
  std::string all;
  for (const auto& [number, token] : tokens) {
    all += fmt::format("{} {}\n", number, token);
  }
  // A Unigram model's vocabulary is a list.
  for (const std::string_view pointer : {"/model/vocab", "/model/merges"}) {
    if (root.at_pointer(pointer).get(list) != SUCCESS) continue;
    for (const simdjson::dom::element entry : list) {
      all += spelling_of(entry) + "\n";
    }
  }
  return digest_of(all);
}

}  // namespace gputally::tensors
