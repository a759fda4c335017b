#include "app/server/query.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/spelling.h"
#include "base/core/text.h"
#include "io/http/url.h"

namespace gputally::server {

Result<Query> Query::parse(std::string_view text, const Names& known) {
  Query query;
  for (auto& [name, value] : TRY(http::form_decoded(text, "true"))) {
    std::ranges::replace(name, '_', '-');
    const auto found = std::ranges::find_if(
        known, [&typed = name](const auto& one) { return equal_ignoring_case(one, typed); });
    if (found == known.end()) {
      return bad_input(fmt::format("\"{}\" is not a parameter here", printable(name)),
                       known.empty()
                           ? "It takes none."
                           : fmt::format("It takes {}.", list_names(known, known.size())));
    }
    if (printable(value) != value) {
      return bad_input(*found + ": has control characters, or is not UTF-8", "Check its encoding.");
    }
    if (!value.empty()) query.fields_.emplace_back(*found, std::move(value));
  }
  return query;
}

std::string Query::get(std::string_view name) const {
  const auto last = std::find_if(fields_.rbegin(), fields_.rend(),
                                 [&](const auto& field) { return field.first == name; });
  return last == fields_.rend() ? "" : last->second;
}

Names Query::list(std::string_view name) const {
  Names parts;
  for (const auto& field : fields_) {
    if (field.first != name) continue;
    for (const std::string_view part : split(field.second, ",")) {
      parts.emplace_back(trimmed(part));
    }
  }
  return parts;
}

Query Query::only(const Names& names) const {
  Query kept = *this;
  std::erase_if(kept.fields_,
                [&](const auto& field) { return std::ranges::count(names, field.first) == 0; });
  return kept;
}

Query Query::without(const Names& names) const {
  Query kept = *this;
  std::erase_if(kept.fields_,
                [&](const auto& field) { return std::ranges::count(names, field.first) > 0; });
  return kept;
}

Query Query::with(const std::string& name, std::string value) const {
  Query changed = without({name});
  changed.fields_.emplace_back(name, std::move(value));
  return changed;
}

std::string Query::url(std::string_view path) const {
  return std::string(path) + (fields_.empty() ? "" : "?" + http::form_encoded(fields_));
}

}  // namespace gputally::server
