#include "optimise/adapters/settings.h"

#include <fmt/core.h>

#include "io/tensors/checkpoint.h"
#include "io/tensors/digest.h"

namespace gputally::adapters {
namespace {

using Text = std::optional<std::string>;

constexpr std::uint64_t kMostMib = 64;

std::string spelled(const Document& value) {
  if (const auto number = value.number()) return fmt::format("{}", *number);
  if (const auto boolean = value.boolean()) return *boolean ? "true" : "false";
  std::string parts;
  for (const Document& item : value.items()) {
    parts += (parts.empty() ? "" : " ") + spelled(item);
  }
  for (const auto& [key, member] : value.members()) {
    parts += fmt::format("{}{}={}", parts.empty() ? "" : " ", key, spelled(member));
  }
  return parts + value.text();
}

Document text_config(const Model& model) {
  return model.config["text_config"].is_map() ? model.config["text_config"] : model.config;
}

// Transformers 5 moved rope_theta and rope_scaling into rope_parameters, and names the default.
std::string rope_of(const Model& model) {
  const Document config = text_config(model);
  std::map<std::string, std::string> settings{{"rope_theta", spelled(config["rope_theta"])}};
  for (const char* group : {"rope_scaling", "rope_parameters"}) {
    for (const auto& [key, value] : config[group].members()) {
      settings[key == "type" ? "rope_type" : key] = spelled(value);
    }
  }
  std::string text;
  for (const auto& [key, value] : settings) {
    if (value.empty() || value == "default") continue;
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", key, value);
  }
  return text.empty() ? "unset" : text;
}

Result<Text> contents_of(const Path& path) {
  if (!tensors::is_present(path)) return std::nullopt;
  return TRY(tensors::read_whole(path, kMostMib));
}

// Empty for a tokenizer without one.
Result<Text> chat_template_of(const Model& model) {
  if (Text own_file = TRY(contents_of(model.folder / "chat_template.jinja"))) return own_file;
  const Document config = TRY(read_document(model.folder / "tokenizer_config.json"));
  if (!config.exists()) return std::nullopt;
  for (const Document& named : config["chat_template"].items()) {
    if (named["name"].text() == "default") return named["template"].text();
  }
  return config["chat_template"].text();
}

bool differ(const Text& first, const Text& second) {
  return first && second && first != second;
}

Result<bool> tokenizers_differ(const Model& base, const Model& tuned) {
  const Text first = TRY(tensors::vocabulary_digest(base.folder));
  const Text second = TRY(tensors::vocabulary_digest(tuned.folder));
  if (first && second) return first != second;
  const Text base_pieces = TRY(contents_of(base.folder / "tokenizer.model"));
  return differ(base_pieces, TRY(contents_of(tuned.folder / "tokenizer.model")));
}

}  // namespace

Result<std::vector<SettingChange>> changed_settings(const Model& base, const Model& tuned) {
  std::vector<SettingChange> changes;
  if (TRY(tokenizers_differ(base, tuned))) {
    changes.push_back(
        {"tokenizer", "The tokenizer differs, and a pool would use the base's for every adapter."});
  }
  const Text base_template = TRY(chat_template_of(base));
  if (differ(base_template, TRY(chat_template_of(tuned)))) {
    changes.push_back({"chat_template",
                       "The chat template differs: send the fine-tune's with each request, or "
                       "format its prompts in the client."});
  }
  const auto note = [&](const char* setting, const std::string& old, const std::string& now) {
    if (old == now || old.empty() || now.empty()) return;
    changes.push_back({setting, fmt::format("The setting {} is {} in the fine-tune, but an adapter "
                                            "runs with the base's {}.",
                                            setting, now, old)});
  };
  note("rope", rope_of(base), rope_of(tuned));
  for (const char* key : {"max_position_embeddings", "sliding_window", "eos_token_id", "hidden_act",
                          "rms_norm_eps", "num_attention_heads", "tie_word_embeddings"}) {
    note(key, spelled(text_config(base)[key]), spelled(text_config(tuned)[key]));
  }
  return changes;
}

}  // namespace gputally::adapters
