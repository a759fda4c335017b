#include "account/chargeback/sheet.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace gputally::chargeback {

bool Entry::is_held() const {
  return booking == Booking::usage &&
         (kind == records::Kind::held || kind == records::Kind::trespass);
}

std::optional<Money> Entry::total() const {
  if (!cost) return std::nullopt;
  return Money{cost->nanos + spread.nanos};
}

std::string_view Entry::line_name() const {
  return booking == Booking::usage ? records::name_of(kind) : "reconciliation";
}

std::string_view Entry::kind_name() const {
  return corrects.empty() ? line_name() : "adjustment";
}

void Entry::add(const Entry& other) {
  Item::add(other);
  spread.nanos += other.spread.nanos;
}

bool Sheet::has(std::string_view field) const {
  return place_of(field) < fields.size();
}

std::size_t Sheet::place_of(std::string_view field) const {
  return std::ranges::find(fields, field) - fields.begin();
}

const std::string& Sheet::value(const Entry& entry, std::string_view field) const {
  static const std::string kNone;
  const std::size_t place = place_of(field);
  return place < fields.size() ? entry.key[place] : kNone;
}

Entry Sheet::blank(const std::string& pool) const {
  Entry entry;
  entry.key.resize(fields.size());
  entry.key[place_of("pool")] = pool;
  return entry;
}

std::optional<Money> Sheet::total() const {
  Entry sum;
  for (const Entry& entry : entries) {
    sum.add(entry);
  }
  return sum.total();
}

Sheet grouped(const Sheet& sheet, const std::vector<std::string>& fields) {
  using Identity = std::tuple<std::string, std::string, Booking, records::Kind, std::string,
                              std::vector<std::string>>;
  Sheet result{.fields = fields};
  std::map<Identity, Entry> sums;
  for (const Entry& entry : sheet.entries) {
    std::vector<std::string> key;
    key.reserve(fields.size());
    for (const std::string& field : fields) {
      key.push_back(sheet.value(entry, field));
    }
    const auto [sum, is_new] = sums.try_emplace(
        {entry.corrects, entry.reason, entry.booking, entry.kind, entry.invoiced_as, key}, entry);
    if (is_new) {
      sum->second.key = std::move(key);
    } else {
      sum->second.add(entry);
    }
  }
  result.entries.reserve(sums.size());
  for (auto& [identity, sum] : sums) {
    result.entries.push_back(std::move(sum));
  }
  return result;
}

}  // namespace gputally::chargeback
