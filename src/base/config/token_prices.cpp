#include <fmt/core.h>

#include <algorithm>

#include "base/config/fields.h"
#include "base/config/sections.h"
#include "base/core/text.h"

namespace gputally::config {
namespace {

using Shape = Value::Shape;

// For a million tokens. It keeps every sum of costs within 128 bits.
constexpr Money kHighestRate{__int128{1'000'000'000} * Money::kNanosPerUnit};
constexpr double kHighestThreshold = 1e12;

Result<std::optional<Money>> read_rate(const Value* value, const Currency& currency) {
  if (value == nullptr) return std::nullopt;
  const std::string text = TRY(read_text(*value));
  const Result<Money> rate = parse_amount(text, currency);
  constexpr const char* kHint = "Write the price of a million tokens, such as 0.40.";
  if (!rate && parse_number(text) >= 0.0) return value->refuse(rate.error().message, kHint);
  if (!rate) return std::unexpected(rate.error().at(value->place()));
  if (*rate > kHighestRate) return value->refuse(quote(text) + " is too large", kHint);
  return *rate;
}

Result<TokenRates> read_rates(const Value& entry, const Fields& fields, const Currency& currency) {
  const auto input = TRY(read_rate(fields.find("input"), currency));
  const auto output = TRY(read_rate(fields.find("output"), currency));
  if (!input || !output) {
    return entry.refuse(fmt::format("the price has no {} rate", input ? "output" : "input"),
                        "Give input and output, each for a million tokens. An embedding model has "
                        "output: 0.");
  }
  return TokenRates{*input, *output, TRY(read_rate(fields.find("cache_read"), currency)),
                    TRY(read_rate(fields.find("cache_write"), currency))};
}

// "200000", "200,000" or "200k".
Result<std::int64_t> read_threshold(const Value& value) {
  std::string text = lower_case(TRY(read_text(value)));
  if (text.size() > 4 && std::string_view(",._ ").contains(text[text.size() - 4])) {
    const char mark = text[text.size() - 4];
    std::erase(text, mark);
  }
  const double scale = text.ends_with('k') ? 1e3 : text.ends_with('m') ? 1e6 : 1;
  if (scale > 1) text.pop_back();
  const double tokens = parse_number(text).value_or(0) * scale;
  if (tokens >= 1 && tokens <= kHighestThreshold) return static_cast<std::int64_t>(tokens);
  return value.refuse(quote(value.text) + " is not a number of tokens", "Write 200000 or 200k.");
}

Result<TokenTier> read_tier(const Value& entry, const TokenRates& base, const Currency& currency) {
  const Fields fields =
      TRY(Fields::read(entry, "a tier", {"above", "input", "output", "cache_read", "cache_write"}));
  const Value* above = fields.find("above");
  if (above == nullptr) {
    return entry.refuse("the tier does not say where it starts", "Add above: 200000.");
  }
  const TokenTier tier{TRY(read_threshold(*above)), TRY(read_rates(entry, fields, currency))};
  const bool lacks_read = base.cache_read && !tier.rates.cache_read;
  if (lacks_read || (base.cache_write && !tier.rates.cache_write)) {
    return entry.refuse(fmt::format("the price has a {} rate, and this tier has none",
                                    lacks_read ? "cache_read" : "cache_write"),
                        "Add it: providers raise their cache rates with the tier.");
  }
  return tier;
}

Result<std::vector<TokenTier>> read_tiers(const Value* list, const TokenRates& base,
                                          const Currency& currency) {
  std::vector<TokenTier> tiers;
  if (list == nullptr) return tiers;
  if (list->shape != Shape::list) tiers.push_back(TRY(read_tier(*list, base, currency)));
  for (std::size_t i = 0; list->shape == Shape::list && i < list->items.size(); ++i) {
    tiers.push_back(TRY(read_tier(list->items[i], base, currency)));
  }
  std::ranges::sort(tiers, {}, &TokenTier::above);
  const auto repeat = std::ranges::adjacent_find(tiers, {}, &TokenTier::above);
  if (repeat == tiers.end()) return tiers;
  return list->refuse(fmt::format("two tiers start above {} tokens", repeat->above), "Remove one.");
}

Result<std::string> read_server(const Value& value, const Fields& fields) {
  for (const char* key : {"input", "output", "cache_read", "cache_write", "tiers"}) {
    if (fields.find(key) == nullptr) continue;
    return value.refuse(fmt::format("the model has both served_by and {}", key),
                        "A self-hosted model costs a share of its workload, so remove one.");
  }
  const std::string text = TRY(read_text(value));
  const std::vector<std::string_view> parts = split(text, "/");
  if (parts.size() < 2 || parts.size() > 3 || text.find_first_of(", ;*") != std::string::npos) {
    return value.refuse(quote(text) + " is not a namespace and a workload",
                        "Write NAMESPACE/NAME, as `gputally report --by workload` shows them.");
  }
  // The middle of three parts is the workload's kind.
  return fmt::format("{}/{}", parts.front(), parts.back());
}

// `model` is the entry's key in the short form, and empty in a list.
Result<TokenPrice> read_price(const Value& entry, std::string model, const Currency& currency) {
  std::vector<std::string> keys = {"provider",    "input", "output",   "cache_read",
                                   "cache_write", "tiers", "served_by"};
  if (model.empty()) keys.insert(keys.begin(), "model");
  const Fields fields = TRY(Fields::read(entry, "a token price", keys));
  if (const Value* named = fields.find("model")) model = TRY(read_text(*named));
  if (model.empty()) return entry.refuse("the price names no model", "Add model: NAME.");

  TokenPrice price{.place = entry.place(), .model = std::move(model)};
  if (const Value* provider = fields.find("provider")) price.provider = TRY(read_text(*provider));
  if (const Value* server = fields.find("served_by")) {
    price.served_by = TRY(read_server(*server, fields));
    return price;
  }
  price.rates = TRY(read_rates(entry, fields, currency));
  price.tiers = TRY(read_tiers(fields.find("tiers"), *price.rates, currency));
  return price;
}

}  // namespace

Result<std::vector<TokenPrice>> read_token_prices(const Value& section, const Currency& currency) {
  std::vector<TokenPrice> prices;
  const bool is_one_entry =
      section.shape == Shape::text || std::ranges::any_of(section.items, [](const Value& item) {
        return same_key(item.key, "model") && item.shape == Shape::text;
      });
  if (is_one_entry) return std::vector{TRY(read_price(section, "", currency))};
  for (const Value& entry : section.items) {
    TokenPrice price = TRY(read_price(entry, entry.key, currency));
    const auto same = std::ranges::find_if(prices, [&](const TokenPrice& other) {
      return equal_ignoring_case(other.model, price.model) &&
             equal_ignoring_case(other.provider, price.provider);
    });
    if (same != prices.end()) {
      return entry.refuse(
          fmt::format("{} is already priced at {}", quote(price.model), same->place),
          "Remove one of the two, or give each its provider.");
    }
    prices.push_back(std::move(price));
  }
  return prices;
}

}  // namespace gputally::config
