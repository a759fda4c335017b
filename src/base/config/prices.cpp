#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/config/fields.h"
#include "base/config/sections.h"
#include "base/core/text.h"

namespace gputally::config {
namespace {

using Shape = Value::Shape;
using Term = Amount::Term;
using Unit = Amount::Unit;

struct AmountKey {
  std::string_view key;
  Unit unit;
  Term term;
};

constexpr AmountKey kAmountKeys[] = {
    {"per_gpu_hour", Unit::gpu, Term::hour},
    {"per_node_hour", Unit::node, Term::hour},
    {"per_gpu_month", Unit::gpu, Term::month},
    {"per_node_month", Unit::node, Term::month},
    {"purchase_per_gpu", Unit::gpu, Term::purchase},
    {"purchase_per_node", Unit::node, Term::purchase},
};
constexpr int kMostMonths = 600;
constexpr int kHighestPue = 10;

std::vector<std::string> price_keys() {
  std::vector<std::string> keys = {"model", "node_labels", "from", "until"};
  for (const AmountKey& amount : kAmountKeys) {
    keys.emplace_back(amount.key);
  }
  keys.insert(keys.end(), {"purchased", "months", "per_kwh", "pue", "committed"});
  return keys;
}

Result<Money> read_money(const Value& value, const Currency& currency) {
  const Result<Money> money = parse_amount(TRY(read_text(value)), currency);
  if (!money) return std::unexpected(money.error().at(value.place()));
  return *money;
}

Result<int> read_months(const Value& value) {
  const auto months = parse_number(TRY(read_text(value)));
  if (!months || *months < 1 || *months > kMostMonths || *months != std::floor(*months)) {
    return value.refuse(fmt::format("{} is not a number of months", quote(value.text)),
                        fmt::format("Write a whole number from 1 to {}.", kMostMonths));
  }
  return static_cast<int>(*months);
}

Result<void> read_write_off(const Value& entry, const Fields& fields, Amount& amount) {
  const Value* months = fields.find("months");
  const Value* purchased = fields.find("purchased");
  if (amount.term != Term::purchase) {
    const Value* stray = months != nullptr ? months : purchased;
    if (stray == nullptr) return {};
    return stray->refuse(fmt::format("{} belongs to a purchase", quote(stray->key)),
                         "Add purchase_per_gpu or purchase_per_node, or remove it.");
  }
  if (months == nullptr || purchased == nullptr) {
    return entry.refuse("a purchase needs both \"purchased\" and \"months\"",
                        "Add its date and the time to write it off: purchased: 2026-01-01 and "
                        "months: 36.");
  }
  amount.months = TRY(read_months(*months));
  amount.purchased = TRY(read_date(*purchased));
  return {};
}

Result<Amount> read_amount(const Value& entry, const Fields& fields, const Currency& currency) {
  Amount amount;
  const Value* given = nullptr;
  for (const AmountKey& form : kAmountKeys) {
    const Value* value = fields.find(form.key);
    if (value == nullptr) continue;
    if (given != nullptr) {
      return value->refuse(
          fmt::format("the price has both {} and {}", quote(given->key), quote(value->key)),
          "Keep one. A new price starts with \"- \".");
    }
    given = value;
    amount.money = TRY(read_money(*value, currency));
    amount.unit = form.unit;
    amount.term = form.term;
    if (form.term != Term::hour) TRY(refuse_thousands_point(*value, amount.money, currency));
  }
  if (given == nullptr && fields.find("per_kwh") == nullptr) {
    return entry.refuse("the price has no amount",
                        "Add per_gpu_hour, per_node_hour, per_gpu_month, per_node_month, "
                        "purchase_per_gpu or purchase_per_node.");
  }
  TRY(read_write_off(entry, fields, amount));
  return amount;
}

Result<std::optional<Energy>> read_energy(const Fields& fields, const Currency& currency) {
  const Value* per_kwh = fields.find("per_kwh");
  const Value* pue = fields.find("pue");
  if (per_kwh == nullptr) {
    if (pue == nullptr) return std::nullopt;
    return pue->refuse("\"pue\" needs a price for energy", "Add per_kwh, or remove it.");
  }
  Energy energy;
  energy.per_kwh = TRY(read_money(*per_kwh, currency));
  if (pue == nullptr) return energy;
  const Result<Money> factor = read_money(*pue, currency);
  if (!factor || factor->nanos < Money::kNanosPerUnit ||
      factor->nanos > kHighestPue * Money::kNanosPerUnit) {
    return pue->refuse(fmt::format("{} is not a PUE", quote(pue->text)),
                       fmt::format("Write a number from 1 to {}, such as 1.3.", kHighestPue));
  }
  energy.pue_nanos = static_cast<std::int64_t>(factor->nanos);
  return energy;
}

Result<std::string> checked_model(const Value& at, const std::string& model) {
  if (model.find_first_of("*?,") == std::string::npos && !split(model, " -_").empty()) return model;
  return at.refuse(fmt::format("{} is not one GPU model", quote(model)),
                   "Write words of the model's name, such as H100 or A100 80GB. A price without a "
                   "model applies to all.");
}

// Which of two globs is the narrower cannot be told, so precedence could not be.
Result<void> refuse_globs(const Value& at, const std::vector<LabelCondition>& labels) {
  for (const LabelCondition& label : labels) {
    for (const std::string& value : label.values) {
      if (value.find_first_of("*?[") == std::string::npos) continue;
      return at.refuse(fmt::format("{} is a pattern, and prices take exact values", quote(value)),
                       "List the values instead: [a, b].");
    }
  }
  return {};
}

Result<Price> read_entry(const Value& entry, const Currency& currency) {
  const Fields fields = TRY(Fields::read(entry, "a price", price_keys()));
  Price price{.place = entry.place()};
  if (const Value* model = fields.find("model")) {
    const std::string text = TRY(read_text(*model));
    price.model = TRY(checked_model(*model, text));
  }
  if (const Value* labels = fields.find("node_labels")) {
    price.node_labels = TRY(read_labels(labels));
    TRY(refuse_globs(*labels, price.node_labels));
  }
  price.dates = TRY(read_dates(fields));
  price.amount = TRY(read_amount(entry, fields, currency));
  price.energy = TRY(read_energy(fields, currency));
  if (const Value* committed = fields.find("committed"))
    price.committed = TRY(read_switch(*committed));
  return price;
}

// The short forms "4.00" and "H100: 4.00".
Result<Price> read_hourly(const Value& value, std::string model, const Currency& currency) {
  Price price{.place = value.place(), .model = std::move(model)};
  price.amount.money = TRY(read_money(value, currency));
  return price;
}

// Tells one price from a map of models. A misspelt amount must not pass for a model.
bool has_price_key(const Value& map) {
  const std::vector<std::string> keys = price_keys();
  return std::ranges::any_of(map.items, [&](const Value& value) {
    if (value.key.starts_with("per_") || value.key.starts_with("purchase")) return true;
    return std::ranges::any_of(keys, [&](const auto& key) { return same_key(key, value.key); });
  });
}

}  // namespace

Result<std::vector<Price>> read_prices(const Value& section, const Currency& currency) {
  std::vector<Price> prices;
  if (section.shape == Shape::text) {
    prices.push_back(TRY(read_hourly(section, "", currency)));
  } else if (section.shape == Shape::list) {
    for (const Value& entry : section.items) {
      prices.push_back(TRY(read_entry(entry, currency)));
    }
  } else if (has_price_key(section)) {
    prices.push_back(TRY(read_entry(section, currency)));
  } else {
    TRY(refuse_repeats(section));
    for (const Value& value : section.items) {
      const std::string model = TRY(checked_model(value, value.key));
      prices.push_back(TRY(read_hourly(value, same_key(model, "default") ? "" : model, currency)));
    }
  }
  return prices;
}

}  // namespace gputally::config
