#include "io/prometheus/names.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/text.h"
#include "io/prometheus/json_reply.h"
#include "io/prometheus/limits.h"

namespace gputally::prometheus {
namespace {

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

bool is_identifier_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || is_digit(letter) ||
         letter == '_' || letter == ':';
}

}  // namespace

Result<SeriesName> name_from_labels(std::vector<Label> labels) {
  if (labels.size() > kMaxLabels) {
    return bad_input(fmt::format("a series has more than {} labels", kMaxLabels),
                     "Drop the labels that you do not need with metric_relabel_configs.");
  }
  std::ranges::sort(labels, {}, &Label::name);
  const auto twice = std::ranges::adjacent_find(labels, {}, &Label::name);
  if (twice != labels.end()) {
    return bad_input(fmt::format("the label {} is given twice", excerpt(twice->name)),
                     "Prometheus refuses such a series too. Correct whatever wrote it.");
  }

  SeriesName name;
  name.labels.reserve(labels.size());
  for (Label& label : labels) {
    if (!is_utf8(label.name) || !is_utf8(label.value)) {
      return bad_input(fmt::format("the label {} is not valid UTF-8", excerpt(label.name)),
                       "Save the metrics again, without converting their encoding.");
    }
    if (label.name == kMetricLabel) {
      name.metric = std::move(label.value);
    } else if (!label.value.empty()) {
      name.labels.push_back(std::move(label));
    }
  }
  if (name.metric.empty()) {
    return bad_input("a series has no metric name",
                     "Functions and arithmetic drop it. Query the plain metric, as in "
                     "DCGM_FI_DEV_GPU_UTIL[1d].");
  }
  return name;
}

std::string_view take_identifier(std::string_view& text) {
  if (text.empty() || is_digit(text.front())) return {};
  const std::string_view identifier(text.begin(),
                                    std::ranges::find_if_not(text, is_identifier_letter));
  text.remove_prefix(identifier.size());
  return identifier;
}

std::string excerpt(std::string_view text, std::size_t length) {
  return printable(text.substr(0, length)) + (text.size() > length ? "..." : "");
}

}  // namespace gputally::prometheus
