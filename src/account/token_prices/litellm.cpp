#include <set>
#include <unordered_map>

#include "account/token_prices/json_file.h"
#include "account/token_prices/price_list.h"
#include "base/core/text.h"

namespace gputally::token_prices {
namespace {

// From "_above_200k_tokens". Other endings, such as "_batches", are for other kinds of call.
std::optional<std::int64_t> threshold_in(std::string_view ending) {
  constexpr std::string_view kStart = "_above_";
  constexpr std::string_view kEnd = "_tokens";
  if (!ending.starts_with(kStart) || !ending.ends_with(kEnd)) return std::nullopt;
  ending.remove_suffix(kEnd.size());
  const bool thousands = ending.ends_with('k');
  if (thousands) ending.remove_suffix(1);
  const double count =
      parse_number(ending.substr(std::min(kStart.size(), ending.size()))).value_or(0);
  if (count <= 0 || count > 1e9) return std::nullopt;
  return static_cast<std::int64_t>(count * (thousands ? 1000 : 1));
}

Result<std::optional<Rate>> rate_from_ranges(const Json& ranges, const std::string& key) {
  std::optional<Rate> rate;
  for (const Json& tier : ranges) {
    const Json& range = member(tier, "range");
    if (member(tier, key).is_null() || !range.is_array() || range.empty()) continue;
    const Fine price = TRY(price_of_one(member(tier, key), 1, key));
    if (!rate) rate = Rate{.base = price};
    rate->tiers.push_back({TRY(threshold_of(range.front())), price});
  }
  return rate;
}

Result<std::optional<Rate>> read_rate(const Json& entry, const std::string& key) {
  if (auto ranged = TRY(rate_from_ranges(member(entry, "tiered_pricing"), key))) return ranged;
  if (member(entry, key).is_null()) return std::nullopt;
  Rate rate{.base = TRY(price_of_one(member(entry, key), 1, key))};
  // xAI's tiers start at their threshold, and all others above it.
  const int earlier = text_of(member(entry, "litellm_provider")) == "xai" ? 1 : 0;
  for (const auto& [name, price] : entry.get_ref<const Json::object_t&>()) {
    if (!name.starts_with(key) || price.is_null()) continue;
    if (const auto above = threshold_in(std::string_view(name).substr(key.size()))) {
      rate.tiers.push_back({*above - earlier, TRY(price_of_one(price, 1, name))});
    }
  }
  return rate;
}

// Nothing for what is not priced by the token.
Result<std::optional<Rates>> read_rates(const Json& entry) {
  const auto input = TRY(read_rate(entry, "input_cost_per_token"));
  const auto output = TRY(read_rate(entry, "output_cost_per_token"));
  if (!input || (!output && text_of(member(entry, "mode")) != "embedding")) return std::nullopt;
  Rates rates{.input = *input, .output = output.value_or(Rate{})};
  rates.cache_read = TRY(read_rate(entry, "cache_read_input_token_cost"));
  if (!rates.cache_read) rates.cache_read = TRY(read_rate(entry, "input_cost_per_token_cache_hit"));
  rates.cache_write = TRY(read_rate(entry, "cache_creation_input_token_cost"));
  rates.reasoning = TRY(read_rate(entry, "output_cost_per_reasoning_token"));
  // A rate that only repeats the output's follows the output's tiers too.
  if (rates.reasoning && rates.reasoning->base == rates.output.base) rates.reasoning.reset();
  return rates;
}

class LiteLlm : public PriceList {
 public:
  void add(const std::string& key, std::string_view provider, ModelPrice price) {
    // As in "vertex_ai-language-models".
    const std::string family(provider.substr(0, provider.find('-')));
    if (provider_of(family).self_hosted) return;  // Listed at 0, which its GPUs are not.
    families_.insert(family);
    entries_.emplace(lower_case(key), Entry{family, std::move(price)});
  }

  [[nodiscard]] bool knows(const Provider& provider) const override {
    return std::ranges::any_of(provider.prefixes,
                               [&](const std::string& name) { return families_.contains(name); });
  }

  [[nodiscard]] const ModelPrice* find(const Provider& provider,
                                       const std::string& model) const override {
    const Entry* bare = entry(model);
    for (const std::string& prefix : provider.prefixes) {
      if (const Entry* prefixed = entry(fmt::format("{}/{}", prefix, model)))
        return &prefixed->price;
      if (bare != nullptr && bare->family == prefix) return &bare->price;
    }
    return nullptr;
  }

  [[nodiscard]] const ModelPrice* find_by_name(const std::string& model) const override {
    // These makers have few or no entries without a prefix.
    for (const char* prefix : {"", "gemini/", "xai/", "mistral/"}) {
      if (const Entry* found = entry(prefix + model)) return &found->price;
    }
    return nullptr;
  }

 private:
  struct Entry {
    std::string family;
    ModelPrice price;
  };

  [[nodiscard]] const Entry* entry(const std::string& key) const {
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : &found->second;
  }

  std::unordered_map<std::string, Entry> entries_;
  std::set<std::string> families_;
};

}  // namespace

Result<std::unique_ptr<PriceList>> read_litellm(std::string_view text, const std::string& path) {
  const Json file = TRY(parse_json(text, path));
  auto list = std::make_unique<LiteLlm>();
  bool any = false;
  for (const auto& item : file.items()) {
    if (item.key() == "sample_spec") continue;
    const Result<std::optional<Rates>> rates = read_rates(item.value());
    if (!rates) return std::unexpected(rates.error().at(item.key()).at(path));
    if (!*rates) continue;
    any = true;
    list->add(item.key(), text_of(member(item.value(), "litellm_provider")),
              {source_of(item.key(), path), {**rates}});
  }
  if (any) return list;
  return bad_input(path + ": no entry has input_cost_per_token and output_cost_per_token",
                   "Give LiteLLM's model_prices_and_context_window.json, the data.json of "
                   "genai-prices, or a gputally.yaml with token_prices.");
}

}  // namespace gputally::token_prices
