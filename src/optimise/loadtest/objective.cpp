#include "optimise/loadtest/objective.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/text.h"

namespace gputally::loadtest {
namespace {

// Each metric's own name comes before its aliases.
constexpr std::pair<std::string_view, Metric> kNames[] = {
    {"ttft", Metric::ttft},       {"ttfc", Metric::ttfc},       {"itl", Metric::itl},
    {"tpot", Metric::tpot},       {"latency", Metric::latency}, {"errors", Metric::errors},
    {"quality", Metric::quality}, {"e2e", Metric::latency},     {"e2el", Metric::latency},
    {"error", Metric::errors}};

constexpr const char* kExamples =
    "Write it as ttft.p90=200ms, itl.p99=50ms, errors=1% or quality=95%.";

Result<Metric> metric_named(std::string_view name) {
  for (const auto& [known, metric] : kNames) {
    if (known == name) return metric;
  }
  return bad_input(fmt::format("\"{}\" is not something measured", name),
                   "Choose ttft, ttfc, itl, tpot, latency, errors or quality.");
}

Result<std::optional<double>> percentile_named(std::string_view name) {
  if (name == "mean" || name == "avg") return std::nullopt;
  if (name == "median") return 50;
  if (name == "max") return 100;
  const auto number = name.starts_with('p') ? parse_number(name.substr(1)) : std::nullopt;
  if (number && *number > 0 && *number <= 100) return number;
  return bad_input("a time needs a percentile up to p100, mean or max after its name", kExamples);
}

std::optional<double> number_before(std::string_view text, std::string_view unit) {
  if (!text.ends_with(unit)) return std::nullopt;
  return parse_number(trimmed(text.substr(0, text.size() - unit.size())));
}

// Not parse_duration, which rounds to milliseconds.
Result<double> seconds_in(std::string_view text) {
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"sec", 1}, {"m", 60}, {"min", 60}};
  for (const auto& [unit, seconds] : kUnits) {
    const auto number = number_before(text, unit);
    if (number && *number > 0) return *number * seconds;
  }
  return bad_input("the limit must be a time above zero, with its unit", kExamples);
}

Result<double> share_in(std::string_view text) {
  const auto percent = number_before(text, "%");
  if (percent && *percent >= 0 && *percent <= 100) return *percent / 100;
  // A bare 1 could be one percent or all.
  const auto fraction = parse_number(text);
  if (fraction && *fraction >= 0 && *fraction < 1) return *fraction;
  return bad_input("the limit must be from 0% to 100%, with its % sign", kExamples);
}

Result<Objective> read_objective(std::string_view text) {
  const std::size_t sign = text.find_first_of("<>=");
  const std::size_t after_sign = text.find_first_not_of("<>=", sign);
  if (after_sign == std::string_view::npos) return bad_input("there is no limit", kExamples);
  const std::string_view name = trimmed(text.substr(0, sign));
  const std::string_view limit = trimmed(text.substr(after_sign));
  const std::size_t dot = std::min(name.find_first_of("._"), name.size());

  Objective objective{.metric = TRY(metric_named(name.substr(0, dot)))};
  if (text.contains(objective.metric == Metric::quality ? '<' : '>')) {
    return bad_input("the comparison points the wrong way", kExamples);
  }
  if (is_timing(objective.metric)) {
    objective.percentile = TRY(percentile_named(name.substr(std::min(dot + 1, name.size()))));
    objective.limit = TRY(seconds_in(limit));
  } else {
    if (dot < name.size()) return bad_input("a share has no percentile", kExamples);
    objective.limit = TRY(share_in(limit));
  }
  return objective;
}

}  // namespace

std::string_view name_of(Metric metric) {
  return kNames[static_cast<std::size_t>(metric)].first;
}

std::string Objective::name() const {
  if (!is_timing(metric)) return std::string(name_of(metric));
  if (!percentile) return fmt::format("{}.mean", name_of(metric));
  return fmt::format("{}.p{}", name_of(metric), *percentile);
}

bool Objective::met_by(double value) const {
  // A value at the limit meets it, whatever binary fractions make of the two.
  constexpr double kRounding = 1e-12;
  return metric == Metric::quality ? value >= limit - kRounding : value <= limit + kRounding;
}

Result<Objective> parse_objective(std::string_view text) {
  Result<Objective> objective = read_objective(lower_case(text));
  if (!objective) return std::unexpected(objective.error().at(fmt::format("--slo {}", text)));
  objective->text = trimmed(text);
  return objective;
}

Result<Objectives> parse_objectives(const std::vector<std::string>& texts) {
  Objectives objectives;
  for (const std::string& text : texts) {
    Objective objective = TRY(parse_objective(text));
    if (std::ranges::find(objectives, objective.name(), &Objective::name) != objectives.end()) {
      return bad_input(fmt::format("--slo: {} is given twice", objective.name()), "Keep one.");
    }
    objectives.push_back(std::move(objective));
  }
  return objectives;
}

const Objective* find_objective(const Objectives& objectives, Metric metric) {
  const auto found = std::ranges::find(objectives, metric, &Objective::metric);
  return found == objectives.end() ? nullptr : &*found;
}

Objectives with_error_limit(Objectives objectives) {
  if (find_objective(objectives, Metric::errors) == nullptr) {
    objectives.push_back({.text = "errors=1%", .metric = Metric::errors, .limit = 0.01});
  }
  return objectives;
}

}  // namespace gputally::loadtest
