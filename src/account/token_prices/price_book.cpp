#include "account/token_prices/price_book.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <tuple>

#include "account/billing/labels.h"
#include "base/config/config.h"
#include "base/core/text.h"

namespace gputally::token_prices {
namespace {

Fine per_token(Money per_million) {
  return per_million.nanos * (billing::kFinePerNano / 1'000'000);
}

Rates rates_of(const config::TokenPrice& written) {
  const auto tiered = [&](const auto& pick) {
    Rate rate{.base = per_token(pick(*written.rates))};
    for (const config::TokenTier& tier : written.tiers) {
      rate.tiers.push_back({tier.above, per_token(pick(tier.rates))});
    }
    return rate;
  };
  using Row = config::TokenRates;
  return {
      .input = tiered([](const Row& row) { return row.input; }),
      .output = tiered([](const Row& row) { return row.output; }),
      .cache_read = tiered([](const Row& row) { return row.cache_read.value_or(row.input); }),
      .cache_write = tiered([](const Row& row) { return row.cache_write.value_or(row.input); })};
}

// The names under which a call's model may be listed, the most exact first.
std::vector<std::string> names_of(const Callee& callee) {
  static const RE2 kDate(R"([-@]20\d\d-?\d\d-?\d\d$)");
  std::vector<std::string> names;
  for (const std::string_view given : {callee.model, callee.requested_model}) {
    std::string name = lower_case(trimmed(given));
    if (name.empty()) continue;
    // Gemini's API answers with "models/gemini-2.5-pro".
    if (name.starts_with("models/")) name.erase(0, name.find('/') + 1);
    names.push_back(name);
    if (RE2::Replace(&name, kDate, "")) names.push_back(name);
  }
  return names;
}

const ModelPrice* find_in(const PriceList& list, const Provider& provider,
                          const std::string& name) {
  if (const ModelPrice* price = list.find(provider, name)) return price;
  // A reseller's price is not the maker's. But gateways name Bedrock's Claude models as Anthropic
  // does, and the price files have the same rates for both.
  const bool at_makers_price =
      provider.may_be_protocol || (provider.id == "aws" && name.starts_with("claude"));
  const bool is_reseller = list.knows(provider) && !at_makers_price;
  // Routers write "openai/gpt-4.1-mini".
  if (const std::size_t slash = name.find('/'); slash != std::string::npos) {
    const Provider named = provider_of(name.substr(0, slash));
    // Hugging Face's "mistralai/..." and "deepseek-ai/..." name weights, and no API.
    const bool names_an_api = std::ranges::count(named.prefixes, name.substr(0, slash)) > 0 ||
                              named.id == name.substr(0, slash);
    const ModelPrice* price = list.find(named, name.substr(slash + 1));
    if (price != nullptr && names_an_api && (!is_reseller || named.id == provider.id)) return price;
  }
  return is_reseller ? nullptr : list.find_by_name(name);
}

}  // namespace

void PriceBook::add(const std::vector<config::TokenPrice>& table) {
  for (const config::TokenPrice& written : table) {
    OwnPrice& own = own_.emplace_back(written);
    own.price.source = written.place;
    if (written.rates) own.price.rates = {rates_of(written)};
  }
}

Result<void> PriceBook::add_file(std::string_view text, const std::string& path) {
  const std::string_view start = trimmed(text.starts_with("\uFEFF") ? text.substr(3) : text);
  const bool is_public =
      (start.starts_with('{') || start.starts_with('[')) && !text.contains("token_prices");
  const config::Config file = is_public ? config::Config{} : TRY(config::parse(text, path));
  if (file.currency.code != currency_.code) {
    return bad_input(fmt::format("{}: its prices are in {}, and the report is in {}", path,
                                 file.currency.code, currency_.code),
                     "Nothing is converted. Put token_prices in the file given to --config.");
  }
  if (is_public) {
    const auto read = start.starts_with('{') ? read_litellm : read_genai_prices;
    lists_.push_back(TRY(read(text, path)));
    return {};
  }
  if (file.token_prices.empty()) {
    return bad_input(path + ": it has no token prices",
                     "Give LiteLLM's price file, the data.json of genai-prices, or a "
                     "gputally.yaml with token_prices.");
  }
  add(file.token_prices);
  return {};
}

const OwnPrice* PriceBook::find_own(const Callee& callee) const {
  const std::string provider = provider_of(callee.provider, callee.host).id;
  std::vector<std::string> names = names_of(callee);
  // A router's "openai/gpt-4.1-mini" is the table's "gpt-4.1-mini".
  for (std::size_t i = 0, count = names.size(); i < count; ++i) {
    if (names[i].contains('/')) names.push_back(names[i].substr(names[i].rfind('/') + 1));
  }
  const OwnPrice* best = nullptr;
  std::tuple<bool, std::size_t, bool> best_rank;
  for (const OwnPrice& own : own_) {
    const bool any_provider = own.written.provider.empty();
    if (!any_provider && provider_of(own.written.provider).id != provider) continue;
    const std::string pattern = lower_case(own.written.model);
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (pattern != names[i] && !billing::glob_matches(pattern, names[i])) continue;
      const std::tuple rank(pattern != names[i], i, any_provider);
      if (best == nullptr || rank < best_rank) std::tie(best, best_rank) = std::pair(&own, rank);
    }
  }
  return best;
}

const ModelPrice* PriceBook::find_listed(const Callee& callee) const {
  const Provider provider = provider_of(callee.provider, callee.host);
  if (provider.self_hosted) return nullptr;
  const std::vector<std::string> names = names_of(callee);
  for (const auto& list : lists_) {
    for (const std::string& name : names) {
      if (const ModelPrice* price = find_in(*list, provider, name)) return price;
    }
  }
  return nullptr;
}

}  // namespace gputally::token_prices
