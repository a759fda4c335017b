#include "io/prometheus/promql.h"

#include <fmt/core.h>

#include <array>
#include <utility>

namespace gputally::prometheus {

std::string promql_string(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < 0x20 || byte == 0x7f) {
      literal += fmt::format("\\x{:02x}", byte);
      continue;
    }
    if (letter == '"' || letter == '\\') literal += '\\';
    literal += letter;
  }
  return literal + '"';
}

std::string promql_selector(const std::vector<Matcher>& matchers) {
  constexpr std::array kOperators{"=", "!=", "=~", "!~"};
  std::string text = "{";
  for (const Matcher& matcher : matchers) {
    if (text.size() > 1) text += ',';
    text += matcher.label + kOperators[std::to_underlying(matcher.test)];
    text += promql_string(matcher.value);
  }
  return text + '}';
}

Matcher one_of(std::string label, const std::vector<std::string>& values) {
  // An empty pattern would match an absent label.
  if (values.empty()) return {std::move(label), Matcher::Test::not_regex, "(?s).*"};

  // Prometheus looks a plain alternation up as a set, but only if nothing else is escaped.
  constexpr std::string_view kSpecial = R"(\.+*?()|[]{}^$)";
  std::string pattern;
  for (const std::string& value : values) {
    if (&value != &values.front()) pattern += '|';
    for (const char letter : value) {
      if (kSpecial.contains(letter)) pattern += '\\';
      pattern += letter;
    }
  }
  return {std::move(label), Matcher::Test::regex, std::move(pattern)};
}

}  // namespace gputally::prometheus
