#include "account/outcomes/steps.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

#include "base/core/text.h"

namespace gputally::outcomes {
namespace {

using traces::Name;
using traces::StepKind;

constexpr const char* kInfrastructure = "infrastructure";
constexpr const char* kInfrastructureStep = "(infrastructure)";

const char* name_of(StepKind kind) {
  switch (kind) {
    case StepKind::model:
      return "model";
    case StepKind::embedding:
      return "embedding";
    case StepKind::tool:
      return "tool";
    case StepKind::retrieval:
      break;
  }
  return "retrieval";
}

Name model_of(const Charges& charges, std::size_t step) {
  const std::uint32_t payer = charges.payers.of_step[step];
  return payer == Payers::kNone ? 0 : charges.payers.all[payer].model;
}

// Follows the size of the context through one trace.
class Context {
 public:
  std::optional<std::int64_t> growth_at(const traces::Step& step) {
    const std::int64_t input = step.tokens.input();
    if (step.kind != StepKind::model || input == 0) return std::nullopt;
    const std::int64_t before = std::exchange(input_, input);
    return before == 0 ? std::nullopt : std::optional(input - before);
  }

 private:
  std::int64_t input_ = 0;
};

class StepSums {
 public:
  StepSums(const traces::Activity& activity, const Charges& charges, const Attempts& attempts)
      : activity_(activity), charges_(charges), attempts_(attempts) {}

  void add_trace(std::size_t attempt, bool lost) {
    const traces::Trace& trace = activity_.traces[attempt];
    Context context;
    for (std::size_t i = trace.first_step; i < trace.first_step + trace.step_count; ++i) {
      const traces::Step& step = activity_.steps[i];
      Sum& sum = sum_for(attempt, step, model_of(charges_, i));
      sum.places += static_cast<double>(i - trace.first_step);
      StepRow& row = sum.row;
      add_cost(row, charges_.steps[i], lost || step.failed);
      row.failed_calls += step.failed ? 1 : 0;
      row.tokens += step.tokens;
      row.largest_input = std::max(row.largest_input, step.tokens.input());
      if (const auto growth = context.growth_at(step)) {
        row.growth += *growth;
        ++row.following_calls;
      }
    }
    if (!charges_.running_cost(attempt).empty())
      add_running(attempt, charges_.running_cost(attempt), lost);
  }

  void add_running(std::size_t attempt, const Cost& cost, bool lost) {
    add_cost(extra_row(attempt, kRunning, kInfrastructureStep, kInfrastructure).row, cost, lost);
  }

  std::vector<StepRow> finish() {
    std::vector<Sum*> order;
    order.reserve(sums_.size());
    for (auto& [key, sum] : sums_) {
      order.push_back(&sum);
    }
    std::ranges::sort(order, {}, [](const Sum* sum) {
      const StepRow& row = sum->row;
      return std::tuple(sum->places / static_cast<double>(row.calls), std::string_view(row.name),
                        std::string_view(row.model), std::string_view(row.kind));
    });
    std::vector<StepRow> rows;
    rows.reserve(order.size());
    for (Sum* sum : order) {
      rows.push_back(std::move(sum->row));
    }
    return rows;
  }

 private:
  // In place of a step's name, for the rows that come last.
  static constexpr Name kRunning = std::numeric_limits<Name>::max();
  static constexpr Name kOverflow = kRunning - 1;

  struct Sum {
    StepRow row;
    double places = 0;  // Of its calls within their traces.
  };

  static void add_cost(StepRow& row, const Cost& cost, bool lost) {
    ++row.calls;
    row.cost += cost;
    if (lost) row.lost += cost.known();
  }

  Sum& extra_row(std::size_t attempt, Name key, std::string_view name, const char* kind) {
    const auto [found, is_new] =
        sums_.try_emplace({attempts_.rows[attempt][Dimension::workflow], key, 0, StepKind::model});
    if (is_new) {
      found->second = {{attempts_.label(attempt, Dimension::workflow), std::string(name), kind},
                       std::numeric_limits<double>::infinity()};
    }
    return found->second;
  }

  Sum& sum_for(std::size_t attempt, const traces::Step& step, Name model) {
    const std::tuple key(attempts_.rows[attempt][Dimension::workflow], step.name, model, step.kind);
    if (const auto found = sums_.find(key); found != sums_.end()) return found->second;
    if (sums_.size() >= Labels::kMost)
      return extra_row(attempt, kOverflow, Labels::kOthers, "mixed");
    return sums_[key] = {{attempts_.label(attempt, Dimension::workflow), activity_.names[step.name],
                          name_of(step.kind), activity_.names[model]}};
  }

  const traces::Activity& activity_;
  const Charges& charges_;
  const Attempts& attempts_;
  std::map<std::tuple<std::uint32_t, Name, Name, StepKind>, Sum> sums_;
};

Result<std::size_t> find_trace(const traces::Activity& activity, std::string_view id) {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < activity.traces.size(); ++i) {
    const std::string own = activity.id_of(activity.traces[i]);
    if (equal_ignoring_case(own, id)) return i;
    if (equal_ignoring_case(own.substr(0, id.size()), id)) found.push_back(i);
  }
  if (found.size() == 1) return found.front();
  if (found.empty()) {
    return bad_input(fmt::format("--trace: no trace in the window has the id {}", id),
                     "Copy the id, or its first digits, from your tracing tool.");
  }
  return bad_input(
      fmt::format("--trace: {} ids start with {}", found.size(), id),
      fmt::format("Give more of it, as in {}.", activity.id_of(activity.traces[found.front()])));
}

}  // namespace

std::vector<StepRow> step_rows(const traces::Activity& activity, const Charges& charges,
                               const Attempts& attempts, const std::vector<bool>& lost) {
  StepSums sums(activity, charges, attempts);
  for (std::size_t i = 0; i < activity.traces.size(); ++i) {
    sums.add_trace(i, lost[i]);
  }
  for (std::size_t i = activity.traces.size(); i < attempts.all.size(); ++i) {
    sums.add_running(i, attempts.all[i].cost, lost[i]);
  }
  return sums.finish();
}

Result<void> list_calls(const traces::Activity& activity, const Charges& charges,
                        std::string_view id, Report& report) {
  const std::size_t index = TRY(find_trace(activity, id));
  const traces::Trace& trace = activity.traces[index];
  report.trace = activity.id_of(trace);
  Context context;
  for (std::size_t i = trace.first_step; i < trace.first_step + trace.step_count; ++i) {
    const traces::Step& step = activity.steps[i];
    report.calls.push_back({step.interval, activity.names[step.name], name_of(step.kind),
                            activity.names[model_of(charges, i)], step.tokens, charges.steps[i],
                            context.growth_at(step), step.failed});
  }
  if (!charges.running_cost(index).empty()) {
    report.calls.push_back({.interval = trace.interval,
                            .name = kInfrastructureStep,
                            .kind = kInfrastructure,
                            .cost = charges.running_cost(index)});
  }
  return {};
}

}  // namespace gputally::outcomes
