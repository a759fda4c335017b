#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/core/error.h"

namespace gputally::server {

using Names = std::vector<std::string>;

// A URL's parameters, in their order.
class Query {
 public:
  using Fields = std::vector<std::pair<std::string, std::string>>;

  // Refuses any but the `known`. As in a form, an empty value is none; a name alone is "true".
  static Result<Query> parse(std::string_view text, const Names& known);

  [[nodiscard]] const Fields& fields() const { return fields_; }
  [[nodiscard]] bool has(std::string_view name) const { return !get(name).empty(); }
  // The last value, or empty.
  [[nodiscard]] std::string get(std::string_view name) const;
  // The parts between commas of every value.
  [[nodiscard]] Names list(std::string_view name) const;

  [[nodiscard]] Query only(const Names& names) const;
  [[nodiscard]] Query without(const Names& names) const;
  // In place of any values that the name had.
  [[nodiscard]] Query with(const std::string& name, std::string value) const;

  [[nodiscard]] std::string url(std::string_view path) const;

 private:
  Fields fields_;
};

}  // namespace gputally::server
