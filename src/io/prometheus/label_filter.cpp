#include "io/prometheus/label_filter.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "io/prometheus/names.h"

namespace gputally::prometheus {

using enum Matcher::Test;

Result<LabelFilter> LabelFilter::compile(const std::vector<Matcher>& matchers) {
  LabelFilter filter;
  for (const Matcher& matcher : matchers) {
    Rule& rule = filter.rules_.emplace_back(matcher, nullptr);
    if (matcher.test == equal || matcher.test == not_equal) continue;
    RE2::Options options(RE2::Quiet);
    options.set_dot_nl(true);
    rule.pattern = std::make_shared<RE2>(matcher.value, options);
    if (!rule.pattern->ok()) {
      return bad_input(fmt::format("the pattern for {} is not a regular expression: {}",
                                   excerpt(matcher.label), excerpt(rule.pattern->error())),
                       R"(Patterns use RE2 syntax, as in cluster=~"prod-.*".)");
    }
  }
  return filter;
}

bool LabelFilter::passes(const SeriesName& name) const {
  return std::ranges::all_of(rules_, [&](const Rule& rule) {
    const Matcher& matcher = rule.matcher;
    const std::string_view value =
        matcher.label == kMetricLabel ? name.metric : name.label(matcher.label);
    const bool same = rule.pattern ? RE2::FullMatch(value, *rule.pattern) : value == matcher.value;
    return same == (matcher.test == equal || matcher.test == regex);
  });
}

}  // namespace gputally::prometheus
