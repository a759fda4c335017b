#include <fmt/core.h>

#include <optional>

#include "base/core/text.h"
#include "io/prometheus/label_filter.h"
#include "io/prometheus/names.h"
#include "io/prometheus/server.h"

namespace gputally::prometheus {
namespace {

std::optional<Matcher::Test> take_operator(std::string_view& text) {
  if (take(text, "=~")) return Matcher::Test::regex;
  if (take(text, "!~")) return Matcher::Test::not_regex;
  if (take(text, "!=")) return Matcher::Test::not_equal;
  if (take(text, "=")) return Matcher::Test::equal;
  return std::nullopt;
}

// A backslash before anything but a quote or a backslash stays, so that "a\.b" is a pattern.
std::optional<std::string> take_quoted(std::string_view& text) {
  const std::string_view quote = text.substr(0, 1);
  text.remove_prefix(1);
  std::string value;
  while (!take(text, quote)) {
    if (text.empty()) return std::nullopt;
    const bool escapes = quote != "`" && text.size() > 1 && text[0] == '\\' &&
                         (text[1] == '\\' || text[1] == quote[0]);
    if (escapes) text.remove_prefix(1);
    value += text.front();
    text.remove_prefix(1);
  }
  return value;
}

// A shell removes the quotes from cluster="prod", so a bare value is accepted too.
std::optional<std::string> take_value(std::string_view& text) {
  if (text.find_first_of("\"'`") == 0) return take_quoted(text);
  const std::string_view bare = text.substr(0, text.find_first_of(", \t\"'`="));
  text.remove_prefix(bare.size());
  if (bare.empty()) return std::nullopt;
  return std::string(bare);
}

std::optional<Matcher> take_matcher(std::string_view& text) {
  const std::string_view label = take_identifier(text);
  skip_blanks(text);
  const auto test = take_operator(text);
  skip_blanks(text);
  auto value = take_value(text);
  skip_blanks(text);
  if (label.empty() || label.contains(':') || !test || !value) return std::nullopt;
  if (!text.empty() && !take(text, ",")) return std::nullopt;
  skip_blanks(text);
  return Matcher{std::string(label), *test, std::move(*value)};
}

}  // namespace

Result<std::vector<Matcher>> parse_matchers(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('{') && text.ends_with('}')) text = trimmed(text.substr(1, text.size() - 2));
  std::vector<Matcher> matchers;
  while (!text.empty()) {
    const std::string_view rest = text;
    auto matcher = take_matcher(text);
    if (!matcher) {
      return bad_input(fmt::format("cannot read the label selector at '{}'", excerpt(rest)),
                       R"(Write it as in --selector 'cluster="prod",env=~"eu-.*"'.)");
    }
    matchers.push_back(std::move(*matcher));
  }
  TRY(LabelFilter::compile(matchers));
  return matchers;
}

}  // namespace gputally::prometheus
