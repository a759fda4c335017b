#include "optimise/adapters/adapter.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "io/tensors/digest.h"
#include "io/tensors/safetensors.h"
#include "optimise/adapters/extract.h"
#include "optimise/adapters/gguf_layout.h"
#include "optimise/adapters/writer.h"

namespace gputally::adapters {
namespace {

using tensors::Tensor;

// PEFT's, for both r and lora_alpha.
constexpr double kDefault = 8;
constexpr double kMostRank = 1e6;
constexpr const char* kSaveAgain = "Save the adapter again with PEFT's save_pretrained.";

bool is_set(const Document& value) {
  return value.boolean().value_or(false) || !value.items().empty() || !value.members().empty() ||
         !value.text().empty();
}

std::set<Feature> features_of(const Document& config) {
  constexpr std::pair<const char*, Feature> kKeys[] = {
      {"use_dora", Feature::dora},
      {"use_rslora", Feature::rslora},
      {"modules_to_save", Feature::whole_tensors},
      {"lora_bias", Feature::biases},
      {"layer_replication", Feature::other_method},
      {"trainable_token_indices", Feature::other_method},
      {"target_parameters", Feature::other_method},
      {"alora_invocation_tokens", Feature::other_method},
      {"use_bdlora", Feature::other_method},
      {"use_qalora", Feature::other_method},
  };
  std::set<Feature> features;
  for (const auto& [key, feature] : kKeys) {
    if (is_set(config[key])) features.insert(feature);
  }
  if (config["peft_type"].text() != "LORA") features.insert(Feature::other_method);
  if (is_set(config["bias"]) && config["bias"].text() != "none") features.insert(Feature::biases);
  return features;
}

// A value for each module: rank_pattern over r, or alpha_pattern over lora_alpha.
class Pattern {
 public:
  Pattern(const Document& config, const char* key, const char* default_key)
      : key_(key), usual_(config[default_key].number().value_or(kDefault)) {
    for (const auto& [text, value] : config[key].members()) {
      rules_.push_back({text, std::make_unique<RE2>("(.*\\.)?(" + text + ")", RE2::Quiet),
                        value.number().value_or(usual_)});
    }
  }

  double value_for(const std::string& module) {
    for (Rule& rule : rules_) {
      if (!RE2::FullMatch(module, *rule.expression)) continue;
      rule.used = true;
      return rule.value;
    }
    return usual_;
  }

  void report(Adapter& adapter, Feature feature) const {
    for (const Rule& rule : rules_) {
      // Without weights there is no telling what a key matches.
      const bool counts = rule.used || adapter.bytes == 0;
      if (counts && rule.value != usual_) adapter.features.insert(feature);
      if (counts) continue;
      adapter.warnings.push_back(fmt::format(
          "The key \"{}\" of {} {}, so {} is used in its place.", rule.text, key_,
          rule.expression->ok() ? "matches no module" : "cannot be read as a pattern", usual_));
    }
  }

 private:
  struct Rule {
    std::string text;
    std::unique_ptr<RE2> expression;
    double value = 0;
    bool used = false;
  };

  std::string key_;
  double usual_;
  std::vector<Rule> rules_;
};

void sort_tensor(Adapter& adapter, const Tensor& tensor) {
  std::string name = tensor.name;
  if (name.starts_with(kPeftPrefix)) {
    name.erase(0, kPeftPrefix.size());
  } else {
    // No base has such a name, as PEFT will find none for it.
    name = "(no base_model.model prefix) " + name;
    adapter.features.insert(Feature::no_prefix);
  }
  for (const std::string_view tail :
       {".lora_A.weight", ".lora_B.weight", ".lora_embedding_A", ".lora_embedding_B"}) {
    if (!name.ends_with(tail)) continue;
    Adapter::Module& module =
        adapter.modules[name.substr(0, name.size() - tail.size()) + ".weight"];
    (tail.contains("_A") ? module.a : module.b) = tensor;
    module.embeds = tail.contains("embedding");
    return;
  }
  if (name.contains(".lora_")) {
    if (name.ends_with(".bias")) adapter.features.insert(Feature::other_method);
    if (name.contains("magnitude")) adapter.features.insert(Feature::dora);
    if (name.ends_with(".bias") || name.contains("magnitude")) return;
  }
  constexpr std::string_view kWrapped = ".base_layer";
  if (const std::size_t at = name.find(kWrapped); at != std::string::npos) {
    name.erase(at, kWrapped.size());
  }
  adapter.features.insert(name.ends_with(".bias") ? Feature::biases : Feature::whole_tensors);
  adapter.whole[name] = tensor;
}

Result<void> check_module(const Adapter::Module& module, double rank) {
  const Tensor& present = module.a.file ? module.a : module.b;
  if (module.a.shape.size() != 2 || module.b.shape.size() != 2 || module.a.bytes == 0 ||
      module.b.bytes == 0 || module.a.shape[0] != module.b.shape[1]) {
    return bad_input(present.place() + " has no other factor that fits it", kSaveAgain);
  }
  if (static_cast<double>(module.rank()) == rank) return {};
  return bad_input(fmt::format("{} has rank {}, but {} gives it {}", present.place(), module.rank(),
                               kConfigFile, rank),
                   kSaveAgain);
}

// target_modules or exclude_modules. PEFT takes a text as a pattern for the whole name, and a list
// as the names' ends.
class Choice {
 public:
  explicit Choice(Document value) : value_(std::move(value)), pattern_(value_.text(), RE2::Quiet) {}

  // A pattern that only Python reads, and PEFT's own choice of modules, cannot be judged here.
  [[nodiscard]] bool is_known() const {
    return is_set(value_) && pattern_.pattern() != "all-linear" && pattern_.ok();
  }

  [[nodiscard]] bool selects(const std::string& module) const {
    if (!pattern_.pattern().empty()) return RE2::FullMatch(module, pattern_);
    return std::ranges::any_of(value_.items(), [&](const Document& name) {
      return module == name.text() || module.ends_with("." + name.text());
    });
  }

 private:
  Document value_;
  RE2 pattern_;
};

bool is_in_layers(const Document& layers, const std::string& module) {
  static const RE2 kLayer(R"(\.(\d+)\.)");
  double layer = 0;
  if (!RE2::PartialMatch(module, kLayer, &layer)) return true;
  if (layers.number()) return layers.number() == layer;
  const auto is_own = [&](const Document& one) { return one.number() == layer; };
  return layers.items().empty() || std::ranges::any_of(layers.items(), is_own);
}

void find_untargeted(Adapter& adapter) {
  const Choice targets(adapter.config["target_modules"]);
  const Choice excluded(adapter.config["exclude_modules"]);
  const Document layers = adapter.config["layers_to_transform"];
  for (const auto& [name, factors] : adapter.modules) {
    const std::string module = module_of(name);
    const bool targeted = !targets.is_known() || targets.selects(module);
    if (targeted && !excluded.selects(module) && is_in_layers(layers, module)) continue;
    adapter.untargeted.push_back(module);
    adapter.features.insert(Feature::untargeted);
  }
  if (!is_set(adapter.config["target_modules"])) {
    adapter.warnings.emplace_back("It has no target_modules, which most engines need.");
  }
}

Result<void> read_modules(Adapter& adapter) {
  Pattern ranks(adapter.config, "rank_pattern", "r");
  Pattern alphas(adapter.config, "alpha_pattern", "lora_alpha");
  for (auto& [name, module] : adapter.modules) {
    const double rank = ranks.value_for(module_of(name));
    TRY(check_module(module, rank));
    const bool stabilised = adapter.features.contains(Feature::rslora);
    module.scale = alphas.value_for(module_of(name)) / (stabilised ? std::sqrt(rank) : rank);
    adapter.rank = std::max(adapter.rank, module.rank());
    Tensor weight = module.a;
    weight.name = name;
    const Role role = role_of(weight);
    if (role == Role::side_linear) adapter.features.insert(Feature::side_modules);
    if (role == Role::head || module.embeds) adapter.features.insert(Feature::tables);
  }
  find_untargeted(adapter);
  ranks.report(adapter, Feature::rank_pattern);
  alphas.report(adapter, Feature::alpha_pattern);
  return {};
}

Result<tensors::Tensors> read_weights(Adapter& adapter) {
  const Path path = adapter.folder / kWeightsFile;
  if (tensors::is_present(path)) {
    tensors::Safetensors file = TRY(tensors::open_safetensors(path));
    if (file.tensors.empty()) return bad_input(path.string() + ": has no tensors", kSaveAgain);
    adapter.bytes = file.tensors.begin()->second.file->size;
    if (file.metadata.contains("gputally.lossy")) {
      adapter.warnings.emplace_back(
          "It is lossy: it was forced from a fine-tune that did not fit.");
    }
    return std::move(file.tensors);
  }
  if (const Path pickle = adapter.folder / "adapter_model.bin"; tensors::is_present(pickle)) {
    return bad_input(pickle.string() + ": holds pickled weights, which are never opened",
                     kSaveAgain);
  }
  adapter.warnings.push_back(
      fmt::format("{} is missing, so only the configuration was read.", kWeightsFile));
  return tensors::Tensors();
}

// With a tied model's head, which an adapter may name although the checkpoint does not.
const Tensor* find_in(const Model& base, const std::string& name) {
  const auto found = base.tensors.find(name);
  if (found != base.tensors.end()) return &found->second;
  return name == "lm_head.weight" ? base.head() : nullptr;
}

bool has_other_tokens(const Tensor& own, const Tensor& in_base) {
  const Role role = role_of(in_base);
  return (role == Role::embedding || role == Role::head) && own.shape.size() == 2 &&
         own.shape[0] != in_base.shape[0] && own.shape[1] == in_base.shape[1];
}

}  // namespace

bool Adapter::is_in(const Path& folder) {
  return tensors::is_present(folder / kConfigFile);
}

Result<Adapter> Adapter::open(const Path& folder) {
  if (!is_in(folder)) {
    return bad_input((folder / kConfigFile).string() + ": is missing",
                     "Give the folder of a PEFT adapter.");
  }
  Adapter adapter{.folder = full_path(folder), .config = TRY(read_document(folder / kConfigFile))};
  adapter.manifest = TRY(read_document(folder / kManifestFile));
  adapter.features = features_of(adapter.config);
  const double rank = adapter.config["r"].number().value_or(kDefault);
  adapter.rank = static_cast<std::size_t>(std::clamp(rank, 0.0, kMostRank));

  const tensors::Tensors weights = TRY(read_weights(adapter));
  if (!adapter.features.contains(Feature::other_method)) {
    for (const auto& [name, tensor] : weights) {
      sort_tensor(adapter, tensor);
    }
    TRY(read_modules(adapter));
  }
  // The scales are part of what it does.
  std::map<std::string, std::string> digests{{"", TRY(digest_of(weights))}};
  for (const auto& [name, module] : adapter.modules) {
    digests[name] = fmt::format("{}", module.scale);
  }
  adapter.digest = digest_of(digests);
  if (adapter.manifest.exists() && adapter.manifest["adapter_digest"].text() != adapter.digest) {
    adapter.warnings.emplace_back("It has been changed since its manifest was written.");
  }
  return adapter;
}

bool Adapter::is_input_first(const Model& base, const std::string& name) {
  const Tensor* weight = find_in(base, name);
  if (weight == nullptr || name == "lm_head.weight") return false;
  const Role role = role_of(*weight);
  // Any other matrix that takes a LoRA is a table of positions.
  return role == Role::embedding || role == Role::other ||
         (role == Role::linear && base.stores_transposed());
}

std::vector<std::string> Adapter::strays(const Model& base) const {
  std::vector<std::string> names;
  for (const auto& [name, module] : modules) {
    tensors::Shape shape{module.b.shape[0], module.a.shape[1]};
    if (is_input_first(base, name)) std::ranges::reverse(shape);
    const Tensor* weight = find_in(base, name);
    if (weight == nullptr || weight->shape != shape) names.push_back(module.a.name);
  }
  for (const auto& [name, tensor] : whole) {
    const Tensor* own = find_in(base, name);
    if (own == nullptr || (own->shape != tensor.shape && !has_other_tokens(tensor, *own))) {
      names.push_back(tensor.name);
    }
  }
  return names;
}

Offer Adapter::offer(const Model* base) const {
  Offer offer{folder, name_to_serve(folder, digest), rank, features,
              tensors::is_present(folder / kGgufFile)};
  const bool transposed = config["fan_in_fan_out"].boolean().value_or(false);
  if (base != nullptr ? !gguf_architecture(base->family) : transposed) {
    offer.features.insert(Feature::other_family);
  }
  for (const auto& [name, tensor] : whole) {
    const Tensor* own = base != nullptr ? find_in(*base, name) : nullptr;
    if (own != nullptr && has_other_tokens(tensor, *own)) {
      offer.features.insert(Feature::added_tokens);
    }
  }
  return offer;
}

}  // namespace gputally::adapters
