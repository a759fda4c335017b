#pragma once

#include <string>
#include <vector>

#include "optimise/adapters/model.h"

namespace gputally::adapters {

// What differs outside the weights. No adapter carries it, so an engine goes by the base's.
struct SettingChange {
  std::string setting;  // "tokenizer", "chat_template", "rope", or a key of config.json.
  std::string words;
};

// A file that either folder lacks is not compared.
Result<std::vector<SettingChange>> changed_settings(const Model& base, const Model& tuned);

}  // namespace gputally::adapters
