#pragma once

#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace gputally::render {

// HTML in which all outside text is already escaped.
struct Markup {
  std::string html;
};

// The values for a Mustache template. Text goes in {{name}} and only Markup in {{{name}}}.
// A section is skipped for false, for empty text and for an empty list.
class Fields {
 public:
  using List = std::vector<Fields>;
  using Value = std::variant<bool, std::string, Markup, List>;

  Fields(std::initializer_list<std::pair<const std::string, Value>> values);

  void set(const std::string& name, Value value);
  [[nodiscard]] const std::map<std::string, Value>& values() const { return values_; }

 private:
  std::map<std::string, Value> values_;
};

// Templates are part of the program, so a broken one is a bug and throws std::logic_error.
Markup fill(std::string_view mustache, const Fields& fields);

// A whole document around `body`, with the style sheet inside it. It loads and runs nothing.
std::string page(const std::string& title, const Markup& body);

}  // namespace gputally::render
