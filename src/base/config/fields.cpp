#include "base/config/fields.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/spelling.h"
#include "base/core/text.h"

namespace gputally::config {
namespace {

using Shape = Value::Shape;

std::string bare(std::string_view key) {
  std::string letters = lower_case(key);
  std::erase_if(letters,
                [](char letter) { return letter == '_' || letter == '-' || letter == ' '; });
  return letters;
}

std::string subject_of(const Value& value) {
  return value.key.empty() ? "this item" : quote(value.key);
}

std::unexpected<Error> refuse_key(const Value& value, std::string_view what,
                                  const std::vector<std::string>& keys) {
  std::string hint = fmt::format("The keys are {}.", list_names(keys, keys.size()));
  if (parse_number(value.key)) {
    hint = "Between braces a comma ends a value: write 4.00, or put \"4,00\" in quotes.";
  } else if (const auto nearest = nearest_name(value.key, keys)) {
    hint = fmt::format("Did you mean \"{}\"?", *nearest);
  }
  return value.refuse(fmt::format("{} is not a key of {}", quote(value.key), what), hint);
}

std::unexpected<Error> refuse_repeat(const Value& value, const Value& first) {
  return value.refuse(fmt::format("{} is already set on line {}", quote(value.key), first.line),
                      "Remove one of the two. A new entry of a list starts with \"- \".");
}

}  // namespace

Result<Fields> Fields::read(const Value& map, std::string_view what,
                            const std::vector<std::string>& keys) {
  if (map.shape != Shape::map) {
    return map.refuse(fmt::format("{} must be written as \"key: value\" pairs", what),
                      fmt::format("Put a space after each colon. The keys are {}.",
                                  list_names(keys, keys.size())));
  }
  Fields fields;
  for (const Value& value : map.items) {
    const auto key =
        std::ranges::find_if(keys, [&](const auto& known) { return same_key(known, value.key); });
    if (key == keys.end()) return refuse_key(value, what, keys);
    const auto [first, is_new] = fields.values_.emplace(*key, &value);
    if (!is_new) return refuse_repeat(value, *first->second);
  }
  return fields;
}

const Value* Fields::find(std::string_view key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? nullptr : found->second;
}

bool same_key(std::string_view a, std::string_view b) {
  return bare(a) == bare(b);
}

Result<void> refuse_repeats(const Value& map) {
  std::map<std::string_view, const Value*> seen;
  for (const Value& value : map.items) {
    const auto [first, is_new] = seen.emplace(value.key, &value);
    if (!is_new) return refuse_repeat(value, *first->second);
  }
  return {};
}

Result<std::string> read_text(const Value& value) {
  if (value.shape == Shape::list || value.shape == Shape::map) {
    return value.refuse(fmt::format("{} takes a single value", subject_of(value)),
                        "Write one value after the colon, and check the indentation below it.");
  }
  if (value.text.empty()) {
    return value.refuse(fmt::format("{} has no value", subject_of(value)),
                        "Give it one, or remove it.");
  }
  return value.text;
}

Result<bool> read_switch(const Value& value) {
  const std::string word = lower_case(TRY(read_text(value)));
  if (word == "true" || word == "yes") return true;
  if (word == "false" || word == "no") return false;
  return value.refuse(fmt::format("{} is not a value of {}", quote(value.text), subject_of(value)),
                      "Write true or false.");
}

Result<std::vector<std::string>> read_texts(const Value& value) {
  std::vector<std::string> texts;
  if (value.shape != Shape::list) texts.push_back(TRY(read_text(value)));
  for (const Value& item : value.items) {
    texts.push_back(TRY(read_text(item)));
  }
  if (texts.empty()) {
    return value.refuse(
        fmt::format("{} is an empty list, which nothing matches", subject_of(value)),
        "Give it a value, or remove it.");
  }
  for (const std::string& text : texts) {
    // No namespace or label value holds these, so such a rule would never match.
    if (text.find_first_of(", ;") == std::string::npos) continue;
    return value.refuse(fmt::format("{} is not one name", quote(text)),
                        "Write several as a list: [a, b].");
  }
  return texts;
}

Result<std::vector<LabelCondition>> read_labels(const Value* value) {
  std::vector<LabelCondition> conditions;
  if (value == nullptr) return conditions;
  if (value->shape != Shape::map || value->items.empty()) {
    return value->refuse(fmt::format("{} takes labels with their values", subject_of(*value)),
                         "Write them as {name: value, other: [a, b]}.");
  }
  TRY(refuse_repeats(*value));
  for (const Value& label : value->items) {
    std::vector<std::string> values = TRY(read_texts(label));
    conditions.push_back({label.key, std::move(values)});
  }
  return conditions;
}

Result<void> refuse_thousands_point(const Value& value, Money money, const Currency& currency) {
  const std::string& text = value.text;
  const std::size_t point = text.rfind('.');
  const bool in_doubt =
      point != std::string::npos && text.find_last_of("0123456789") == point + 3 &&
      money.nanos >= Money::kNanosPerUnit && money.nanos < __int128{1000} * Money::kNanosPerUnit;
  if (!in_doubt || currency.minor_digits == 3) return {};
  return value.refuse(
      fmt::format("{} could be {} or {}", quote(text), format_price(money, currency),
                  format_price(Money{money.nanos * 1000}, currency)),
      "Write no mark between thousands, and at most two decimals.");
}

Result<Date> read_date(const Value& value) {
  std::string text = TRY(read_text(value));
  return Date{std::move(text), value.place()};
}

Result<Dates> read_dates(const Fields& fields) {
  Dates dates;
  if (const Value* from = fields.find("from")) dates.from = TRY(read_date(*from));
  if (const Value* until = fields.find("until")) dates.until = TRY(read_date(*until));
  return dates;
}

}  // namespace gputally::config
