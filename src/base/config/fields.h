#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/config/config.h"
#include "base/config/document.h"

// The shapes that recur in every section of the config.
namespace gputally::config {

// A map with a fixed set of keys, which may be written in any letter case and with - for _.
class Fields {
 public:
  // `what` completes "... is not a key of", as in "a price".
  static Result<Fields> read(const Value& map, std::string_view what,
                             const std::vector<std::string>& keys);

  // Null where the key is absent.
  [[nodiscard]] const Value* find(std::string_view key) const;

 private:
  std::map<std::string, const Value*, std::less<>> values_;
};

bool same_key(std::string_view a, std::string_view b);

// Refuses a map whose keys the user names if one comes twice.
Result<void> refuse_repeats(const Value& map);

Result<std::string> read_text(const Value& value);
// True or false, also as yes or no.
Result<bool> read_switch(const Value& value);
// One text or a list of them.
Result<std::vector<std::string>> read_texts(const Value& value);
// A map from labels to one value or a list. Empty if `value` is null.
Result<std::vector<LabelCondition>> read_labels(const Value* value);
// An hour may well cost 1.006, but a purchase or budget of "120.000" is likelier to be in
// thousands.
Result<void> refuse_thousands_point(const Value& value, Money money, const Currency& currency);
Result<Date> read_date(const Value& value);
// From the keys "from" and "until".
Result<Dates> read_dates(const Fields& fields);

}  // namespace gputally::config
