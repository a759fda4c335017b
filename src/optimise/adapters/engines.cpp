#include "optimise/adapters/engines.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "io/kube/value.h"

namespace gputally::adapters {
namespace {

using enum Support;

struct Row {
  Feature feature;
  std::string_view words;
  std::array<Support, std::size(kEngines)> support;  // PEFT, vLLM, SGLang, llama.cpp.
};

constexpr Row kRows[] = {
    {Feature::other_method, "a method other than plain LoRA", {yes, no, no, no}},
    {Feature::dora, "DoRA", {yes, no, no, no}},
    {Feature::whole_tensors, "whole tensors (modules_to_save)", {yes, no, unknown, wrong}},
    {Feature::biases, "biases", {yes, no, unknown, no}},
    {Feature::alpha_pattern, "alpha_pattern", {yes, wrong, wrong, wrong}},
    {Feature::rank_pattern, "rank_pattern", {yes, wrong, wrong, yes}},
    {Feature::rslora, "use_rslora", {yes, yes, wrong, wrong}},
    {Feature::added_tokens, "added tokens", {yes, no, no, no}},
    {Feature::tables, "LoRA on the embedding or head", {yes, yes, unknown, yes}},
    {Feature::side_modules, "LoRA outside the decoder's layers", {yes, unknown, unknown, unknown}},
    {Feature::untargeted, "factors that its own config leaves out", {wrong, unknown, unknown, yes}},
    {Feature::no_prefix, "names without base_model.model", {wrong, unknown, unknown, unknown}},
    {Feature::high_rank, "a rank above 512", {yes, no, yes, yes}},
    {Feature::other_family, "this family of model", {yes, unknown, unknown, unknown}},
};

const Row& row_of(Feature feature) {
  return *std::ranges::find(kRows, feature, &Row::feature);
}

bool is_plain(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '-' || letter == '_' ||
         letter == '.';
}

std::string shell_word(const std::string& text) {
  const auto is_safe = [](char letter) {
    return is_plain(letter) || letter == '/' || letter == '=';
  };
  if (std::ranges::all_of(text, is_safe)) return text;
  std::string quoted = "'";
  for (const char letter : text) {
    quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  }
  return quoted + "'";
}

std::string how_to_load(Engine engine, const Offer& offer) {
  const std::string named = shell_word(offer.name + "=" + offer.folder.string());
  if (engine == Engine::vllm) {
    return fmt::format("--enable-lora --max-lora-rank {} --lora-modules {}",
                       vllm_rank_for(offer.rank).value_or(offer.rank), named);
  }
  if (engine == Engine::sglang) {
    return fmt::format("--enable-lora --max-lora-rank {} --lora-paths {}", offer.rank, named);
  }
  if (engine == Engine::llama_cpp) {
    if (offer.has_gguf) return "--lora " + shell_word(offer.folder / "adapter.gguf");
    return "--lora FILE.gguf, from `adapter extract --gguf` or convert_lora_to_gguf.py";
  }
  const bool resize = offer.features.contains(Feature::added_tokens);
  return fmt::format("{}PeftModel.from_pretrained(base, {})",
                     resize ? "base.resize_token_embeddings(len(tokenizer)); " : "",
                     kube::json_string(offer.folder.string()));
}

}  // namespace

std::string_view name_of(Engine engine) {
  constexpr std::string_view kNames[] = {"peft", "vllm", "sglang", "llama.cpp"};
  return kNames[std::to_underlying(engine)];
}

std::string_view name_of(Support support) {
  constexpr std::string_view kNames[] = {"yes", "unknown", "wrong", "no"};
  return kNames[std::to_underlying(support)];
}

Support support_of(Engine engine, Feature feature) {
  return row_of(feature).support[std::to_underlying(engine)];
}

std::string_view words_for(Feature feature) {
  return row_of(feature).words;
}

std::optional<std::size_t> vllm_rank_for(std::size_t rank) {
  for (const std::size_t allowed : {1, 8, 16, 32, 64, 128, 256, 320, 512}) {
    if (allowed >= rank) return allowed;
  }
  return std::nullopt;
}

std::vector<Loading> loadings_of(const Offer& offer) {
  std::set<Feature> features = offer.features;
  if (!vllm_rank_for(offer.rank)) features.insert(Feature::high_rank);
  std::vector<Loading> loadings;
  for (const Engine engine : kEngines) {
    Loading& loading = loadings.emplace_back(Loading{.engine = engine});
    for (const Feature feature : features) {
      const Support support = support_of(engine, feature);
      if (support == yes) continue;
      loading.support = std::max(loading.support, support);
      const char* verb = support == wrong ? "ignores" : "refuses";
      loading.obstacles.push_back(fmt::format(
          "{} {}", support == unknown ? "is not known to take" : verb, words_for(feature)));
    }
    if (loading.support <= unknown) loading.how = how_to_load(engine, offer);
  }
  return loadings;
}

std::string name_to_serve(const Path& folder, const std::string& digest) {
  constexpr std::size_t kDigits = 12;
  std::string name = folder.filename();
  std::ranges::replace_if(name, std::not_fn(is_plain), '-');
  return name + "-" + digest.substr(digest.find(':') + 1, kDigits);
}

}  // namespace gputally::adapters
