#include <re2/re2.h>

#include <functional>

#include "account/token_prices/json_file.h"
#include "account/token_prices/price_list.h"
#include "base/core/calendar.h"
#include "base/core/text.h"

namespace gputally::token_prices {
namespace {

constexpr int kMostNesting = 16;
constexpr double kMillion = 1e6;

// Of a name in lower case.
using Match = std::function<bool(const std::string& name)>;

Result<Match> read_match(const Json& clause, int depth = 0);

Result<Match> read_combination(const Json& clauses, bool all, int depth) {
  std::vector<Match> parts;
  for (const Json& clause : clauses) {
    parts.push_back(TRY(read_match(clause, depth + 1)));
  }
  return [parts = std::move(parts), all](const std::string& name) {
    const auto holds = [&](const Match& part) { return part(name); };
    return all ? std::ranges::all_of(parts, holds) : std::ranges::any_of(parts, holds);
  };
}

Result<Match> read_match(const Json& clause, int depth) {
  if (clause.is_null()) return [](const std::string&) { return false; };
  if (!clause.is_object() || clause.size() != 1 || depth > kMostNesting) {
    return bad_input("a match is not one clause, or is nested too deep", kDownloadAgain);
  }
  const std::string& kind = clause.begin().key();
  if (kind == "or" || kind == "and") return read_combination(clause.front(), kind == "and", depth);
  if (kind == "regex") {
    auto pattern = std::make_shared<const RE2>(text_of(clause.front()), RE2::Quiet);
    return [pattern](const std::string& name) {
      return pattern->ok() && RE2::PartialMatch(name, *pattern);
    };
  }
  const std::string text = lower_case(text_of(clause.front()));
  if (kind == "equals") return [text](const std::string& name) { return name == text; };
  if (kind == "contains") return [text](const std::string& name) { return name.contains(text); };
  if (kind == "ends_with") return [text](const std::string& name) { return name.ends_with(text); };
  if (kind == "starts_with") {
    return [text](const std::string& name) { return name.starts_with(text); };
  }
  return bad_input(fmt::format("\"{}\" is not a kind of match", kind), kDownloadAgain);
}

Result<std::optional<Rate>> read_rate(const Json& prices, const std::string& key) {
  const Json& price = member(prices, key);
  if (price.is_null()) return std::nullopt;
  Rate rate{TRY(price_of_one(price.is_object() ? member(price, "base") : price, kMillion, key))};
  for (const Json& tier : member(price, "tiers")) {
    rate.tiers.push_back({TRY(threshold_of(member(tier, "start"))),
                          TRY(price_of_one(member(tier, "price"), kMillion, key))});
  }
  return rate;
}

Result<Rates> read_rates(const Json& prices) {
  Rates rates;
  rates.input = TRY(read_rate(prices, "input_mtok")).value_or(Rate{});
  rates.output = TRY(read_rate(prices, "output_mtok")).value_or(Rate{});
  rates.cache_read = TRY(read_rate(prices, "cache_read_mtok"));
  rates.cache_write = TRY(read_rate(prices, "cache_write_mtok"));
  if (const Json& calls = member(prices, "requests_kcount"); !calls.is_null()) {
    rates.per_call = TRY(price_of_one(calls, 1000, "requests_kcount"));
  }
  return rates;
}

Result<Duration> time_of_day(const Json& time) {
  const Instant instant = TRY(Calendar().parse_time("2000-01-02T" + text_of(time)));
  return instant - floor_to(instant, kDay);
}

Result<Rates> read_conditional(const Json& entry) {
  Rates rates = TRY(read_rates(member(entry, "prices")));
  const Json& constraint = member(entry, "constraint");
  if (const Json& date = member(constraint, "start_date"); !date.is_null()) {
    rates.from = TRY(Calendar().parse_time(text_of(date)));
  }
  if (const Json& start = member(constraint, "start_time"); !start.is_null()) {
    rates.daily_start = TRY(time_of_day(start));
    rates.daily_end = TRY(time_of_day(member(constraint, "end_time")));
  }
  return rates;
}

struct Model {
  Match match;
  ModelPrice price;  // Without rates where the file gives none.
};

Result<Model> read_model(const Json& entry, std::string source) {
  Model model{TRY(read_match(member(entry, "match"))), {.source = std::move(source)}};
  const Json& prices = member(entry, "prices");
  if (prices.is_array()) {
    for (const Json& conditional : prices) {
      model.price.rates.push_back(TRY(read_conditional(conditional)));
    }
  } else if (prices.contains("input_mtok") || text_of(member(entry, "id")).ends_with("free")) {
    model.price.rates.push_back(TRY(read_rates(prices)));
  }
  return model;
}

struct Seller {
  std::string id;
  Match is_named;
  Match makes;
  std::vector<std::string> fallbacks;
  std::vector<Model> models;
};

Result<Seller> read_seller(const Json& entry, const std::string& path) {
  Seller seller{.id = lower_case(text_of(member(entry, "id")))};
  if (seller.id.empty() || !member(entry, "models").is_array()) {
    return bad_input("an item is not a provider with an id and models",
                     "A JSON list is read as the data.json of genai-prices.");
  }
  seller.is_named = TRY(read_match(member(entry, "provider_match")));
  seller.makes = TRY(read_match(member(entry, "model_match")));
  for (const Json& other : member(entry, "fallback_model_providers")) {
    seller.fallbacks.push_back(text_of(other));
  }
  for (const Json& listed : member(entry, "models")) {
    const std::string name = seller.id + "/" + text_of(member(listed, "id"));
    Result<Model> model = read_model(listed, source_of(name, path));
    if (!model) return std::unexpected(model.error().at(name));
    seller.models.push_back(*std::move(model));
  }
  return seller;
}

class GenAiPrices : public PriceList {
 public:
  explicit GenAiPrices(std::vector<Seller> sellers) : sellers_(std::move(sellers)) {}

  [[nodiscard]] bool knows(const Provider& provider) const override {
    return seller_named(provider.id) != nullptr;
  }

  [[nodiscard]] const ModelPrice* find(const Provider& provider,
                                       const std::string& model) const override {
    const Seller* seller = seller_named(provider.id);
    return seller == nullptr ? nullptr : price_at(*seller, model);
  }

  [[nodiscard]] const ModelPrice* find_by_name(const std::string& model) const override {
    const auto maker =
        std::ranges::find_if(sellers_, [&](const Seller& seller) { return seller.makes(model); });
    return maker == sellers_.end() ? nullptr : price_at(*maker, model);
  }

 private:
  [[nodiscard]] const Seller* seller_named(const std::string& name) const {
    auto found = std::ranges::find(sellers_, name, &Seller::id);
    if (found == sellers_.end()) {
      found = std::ranges::find_if(sellers_, [&](const Seller& one) { return one.is_named(name); });
    }
    return found == sellers_.end() ? nullptr : &*found;
  }

  [[nodiscard]] const ModelPrice* price_at(const Seller& seller, const std::string& name) const {
    std::vector<const Seller*> asked = {&seller};
    for (const std::string& id : seller.fallbacks) {
      if (const Seller* other = seller_named(id)) asked.push_back(other);
    }
    for (const Seller* one : asked) {
      for (const Model& model : one->models) {
        if (model.match(name)) return model.price.rates.empty() ? nullptr : &model.price;
      }
    }
    return nullptr;
  }

  std::vector<Seller> sellers_;
};

}  // namespace

Result<std::unique_ptr<PriceList>> read_genai_prices(std::string_view text,
                                                     const std::string& path) {
  const Json file = TRY(parse_json(text, path));
  std::vector<Seller> sellers;
  for (const Json& entry : file) {
    Result<Seller> seller = read_seller(entry, path);
    if (!seller) return std::unexpected(seller.error().at(path));
    sellers.push_back(*std::move(seller));
  }
  if (sellers.empty()) return bad_input(path + ": the list has no providers", kDownloadAgain);
  return std::make_unique<GenAiPrices>(std::move(sellers));
}

}  // namespace gputally::token_prices
