#include "io/prometheus/series_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/prometheus/limits.h"
#include "io/prometheus/names.h"

namespace gputally::prometheus {
namespace {

// As in Prometheus, a backslash that starts no known escape stands for itself.
char take_escape(std::string_view& text) {
  if (take(text, "\\n")) return '\n';
  if (take(text, "\\\"")) return '"';
  if (!take(text, "\\\\")) text.remove_prefix(1);
  return '\\';
}

Result<std::string> take_quoted(std::string_view& text) {
  if (!take(text, "\"")) return syntax_error("a value in double quotes", text);
  std::string value;
  while (true) {
    const auto stop = std::ranges::find_if(text, [](char c) { return c == '"' || c == '\\'; });
    value.append(text.begin(), stop);
    text = {stop, text.end()};
    if (text.empty()) return syntax_error("a closing quote", text);
    if (take(text, "\"")) return value;
    value += take_escape(text);
  }
}

Result<Label> take_label(std::string_view& text) {
  const bool is_quoted = text.starts_with('"');
  std::string name = is_quoted ? TRY(take_quoted(text)) : std::string(take_identifier(text));
  if (name.empty()) return syntax_error("a label name", text);
  skip_blanks(text);
  if (!take(text, "=")) {
    if (is_quoted) return Label{std::string(kMetricLabel), std::move(name)};
    return syntax_error("'='", text);
  }
  skip_blanks(text);
  std::string value = TRY(take_quoted(text));
  return Label{std::move(name), std::move(value)};
}

Result<void> take_labels(std::string_view& text, std::vector<Label>& labels) {
  skip_blanks(text);
  while (labels.size() <= kMaxLabels && !take(text, "}")) {
    labels.push_back(TRY(take_label(text)));
    skip_blanks(text);
    if (!take(text, ",") && !text.starts_with('}')) return syntax_error("',' or '}'", text);
    skip_blanks(text);
  }
  return {};
}

}  // namespace

std::unexpected<Error> syntax_error(std::string_view expected, std::string_view rest) {
  const std::string found = rest.empty() ? "the end of the line" : "'" + excerpt(rest, 40) + "'";
  return bad_input(fmt::format("expected {}, but found {}", expected, found),
                   R"(A sample is written as metric{label="value"} NUMBER [TIMESTAMP]. )"
                   "Correct the line, or save the metrics again.");
}

Result<SeriesName> take_series_name(std::string_view& line) {
  constexpr std::size_t kUsualLabels = 16;
  std::vector<Label> labels;
  labels.reserve(kUsualLabels);
  const std::string_view metric = take_identifier(line);
  if (!metric.empty()) labels.push_back({std::string(kMetricLabel), std::string(metric)});

  std::string_view braces = line;
  skip_blanks(braces);
  if (take(braces, "{")) {
    TRY(take_labels(braces, labels));
    line = braces;
  } else if (metric.empty()) {
    return syntax_error("a metric name", line);
  }
  return name_from_labels(std::move(labels));
}

}  // namespace gputally::prometheus
