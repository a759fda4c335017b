#include "account/outcomes/attempts.h"

#include <algorithm>
#include <numeric>

#include "account/billing/teams.h"
#include "base/core/large_lists.h"

namespace gputally::outcomes {
namespace {

using traces::Name;

// Works out the rows of attempts. Neighbours mostly share them, so it remembers what it can.
class Labeller {
 public:
  Labeller(const traces::Activity& activity, const Charges& charges, const billing::Tariff& tariff,
           const Infrastructure& infrastructure, PerDimension<Labels>& labels)
      : activity_(activity), charges_(charges), tariff_(tariff), teams_(tariff), labels_(labels) {
    for (const Workload& workload : infrastructure.workloads()) {
      if (workload.pod.namespace_labels.empty()) continue;
      namespace_labels_.try_emplace(workload.name_space, &workload.pod.namespace_labels);
    }
    for (std::size_t i = 0; i < activity.origins.size(); ++i) {
      pods_.push_back(pod_of(charges.homes[i], activity.names[activity.origins[i].name_space]));
    }
  }

  PerDimension<std::uint32_t> rows_of(const traces::Trace& trace) {
    const std::string& workflow = activity_.names[trace.workflow];
    const Instant time = trace.interval.start;
    const std::string_view team =
        trace.team != 0 ? activity_.names[trace.team] : team_of(pods_[trace.origin], time);
    return {{labels_[Dimension::workflow].number_of(workflow.empty() ? "(unnamed)" : workflow),
             model_of(trace), labels_[Dimension::team].number_of(team), day_of(time)}};
  }

  PerDimension<std::uint32_t> rows_of(const traces::BatchResult& result, const Home& home) {
    const std::size_t slash = result.workload.find('/');
    const records::Pod pod =
        pod_of(home, slash == std::string::npos ? "" : result.workload.substr(0, slash));
    const std::string name =
        home.workload != nullptr ? home.workload->full_name() : result.workload;
    return {{labels_[Dimension::workflow].number_of(name),
             labels_[Dimension::model].number_of(kNoModel),
             labels_[Dimension::team].number_of(team_of(pod, result.time)), day_of(result.time)}};
  }

 private:
  [[nodiscard]] records::Pod pod_of(const Home& home, const std::string& name_space) const {
    if (home.workload != nullptr) return home.workload->pod;
    records::Pod pod{.name_space = name_space};
    const auto labels = namespace_labels_.find(name_space);
    if (labels != namespace_labels_.end()) pod.namespace_labels = *labels->second;
    return pod;
  }

  std::string_view team_of(const records::Pod& pod, Instant time) {
    const std::string_view name = teams_.at(time, pod).name;
    return name.empty() ? billing::kUnowned : name;
  }

  // All the models that it talked to, since none of them alone earned the verdict. Embeddings and
  // calls that were turned away count only where there is nothing else.
  std::uint32_t model_of(const traces::Trace& trace) {
    models_.clear();
    const auto gather = [&](bool main_only) {
      for (std::size_t i = trace.first_step; i < trace.first_step + trace.step_count; ++i) {
        const traces::Step& step = activity_.steps[i];
        const bool is_main =
            step.kind == traces::StepKind::model && (!step.failed || step.tokens.input() > 0);
        if (!calls_model(step) || (main_only && !is_main)) continue;
        const Name model = charges_.payers.all[charges_.payers.of_step[i]].model;
        if (model != 0 && (models_.empty() || models_.back() != model)) models_.push_back(model);
      }
    };
    gather(true);
    if (models_.empty()) gather(false);
    std::ranges::sort(models_);
    models_.erase(std::ranges::unique(models_).begin(), models_.end());
    const auto [found, is_new] = mixes_.try_emplace(models_);
    if (is_new) found->second = labels_[Dimension::model].number_of(name_of_mix());
    return found->second;
  }

  [[nodiscard]] std::string name_of_mix() const {
    std::vector<Name> sorted = models_;
    std::ranges::sort(sorted, {},
                      [&](Name name) { return std::string_view(activity_.names[name]); });
    std::string mix;
    for (const Name name : sorted) {
      mix += (mix.empty() ? "" : " + ") + activity_.names[name];
    }
    return mix.empty() ? std::string(kNoModel) : mix;
  }

  std::uint32_t day_of(Instant time) {
    if (!day_.contains(time)) {
      day_ = tariff_.calendar.day_of(time);
      day_number_ = labels_[Dimension::day].number_of(tariff_.calendar.format(time, "%Y-%m-%d"));
    }
    return day_number_;
  }

  const traces::Activity& activity_;
  const Charges& charges_;
  const billing::Tariff& tariff_;
  billing::Teams teams_;
  PerDimension<Labels>& labels_;
  std::map<std::string, const records::Labels*> namespace_labels_;
  std::vector<records::Pod> pods_;  // For each origin.
  std::vector<Name> models_;
  std::map<std::vector<Name>, std::uint32_t> mixes_;
  Interval day_;
  std::uint32_t day_number_ = 0;
};

Attempt attempt_of(const traces::Activity& activity, const Charges& charges, std::size_t index) {
  const traces::Trace& trace = activity.traces[index];
  Attempt attempt{
      .cost = charges.running_cost(index), .verified = trace.verified, .errored = trace.failed};
  for (std::size_t i = trace.first_step; i < trace.first_step + trace.step_count; ++i) {
    attempt.cost += charges.steps[i];
    attempt.tokens += activity.steps[i].tokens;
    if (activity.steps[i].failed) attempt.failed_calls += charges.steps[i].known();
  }
  return attempt;
}

void group_by_outcome(const traces::Activity& activity, Attempts& attempts) {
  const std::size_t traces = activity.traces.size();
  const auto key_of = [&](std::uint32_t i) {
    return i < traces ? activity.traces[i].outcome
                      : activity.batch_results[i - traces].outcome_number;
  };
  const auto time_of = [&](std::uint32_t i) {
    return i < traces ? activity.traces[i].interval.start : activity.batch_results[i - traces].time;
  };
  // Outcomes are numbered as they first appear, so that every tally walks memory nearly in order.
  constexpr std::uint32_t kUnseen = UINT32_MAX;
  std::vector<std::uint32_t> numbers;
  std::vector<std::uint32_t> outcome_of(attempts.all.size());
  std::vector<std::uint32_t>& ends = attempts.outcome_ends;
  for (std::uint32_t i = 0; i < outcome_of.size(); ++i) {
    const auto fresh = static_cast<std::uint32_t>(ends.size());
    const traces::OutcomeNumber key = key_of(i);
    if (key >= numbers.size()) numbers.resize(key + 1, kUnseen);
    if (key == 0 || numbers[key] == kUnseen) numbers[key] = fresh;
    outcome_of[i] = numbers[key];
    if (outcome_of[i] == fresh) ends.push_back(0);
    ++ends[outcome_of[i]];
  }
  // Each count becomes its outcome's start, and then moves to its end as the outcome fills.
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), std::uint32_t{0});
  attempts.by_outcome.resize(outcome_of.size());
  for (std::uint32_t i = 0; i < outcome_of.size(); ++i) {
    attempts.by_outcome[ends[outcome_of[i]]++] = i;
  }
  std::uint32_t start = 0;
  for (const std::uint32_t end : ends) {
    std::ranges::sort(std::span(attempts.by_outcome).subspan(start, end - start), {},
                      [&](std::uint32_t i) { return std::pair(time_of(i), i); });
    start = end;
  }
}

}  // namespace

std::uint32_t Labels::number_of(std::string_view name) {
  if (const auto found = numbers_.find(name); found != numbers_.end()) return found->second;
  if (names_.size() >= kMost && name != kOthers) return number_of(kOthers);
  const auto number = static_cast<std::uint32_t>(names_.size());
  numbers_.emplace(names_.emplace_back(name), number);
  return number;
}

Attempts list_attempts(const traces::Activity& activity, const Charges& charges,
                       const billing::Tariff& tariff, const Infrastructure& infrastructure) {
  Attempts attempts;
  reserve_large(attempts.all, activity.traces.size() + activity.batch_results.size());
  attempts.rows.reserve(attempts.all.capacity());
  Labeller labeller(activity, charges, tariff, infrastructure, attempts.labels);
  for (std::size_t i = 0; i < activity.traces.size(); ++i) {
    attempts.all.push_back(attempt_of(activity, charges, i));
    attempts.rows.push_back(labeller.rows_of(activity.traces[i]));
  }
  for (std::size_t i = 0; i < activity.batch_results.size(); ++i) {
    const traces::BatchResult& result = activity.batch_results[i];
    attempts.all.push_back({.cost = charges.batch_results[i], .verified = result.verified});
    attempts.rows.push_back(labeller.rows_of(result, charges.batch_homes[i]));
  }
  group_by_outcome(activity, attempts);
  return attempts;
}

Tallies tally_rows(const Attempts& attempts, std::span<const std::uint32_t> row_of) {
  Tallies tallies{.lost = std::vector(attempts.all.size(), true)};
  if (!row_of.empty()) tallies.rows.resize(std::ranges::max(row_of) + 1);
  std::vector<std::pair<std::uint32_t, std::uint32_t>> placed;  // A row, and a place in time.
  std::vector<const Attempt*> tries;
  std::uint32_t next = 0;
  for (const std::uint32_t end : attempts.outcome_ends) {
    for (placed.clear(); next < end; ++next) {
      placed.emplace_back(row_of[attempts.by_outcome[next]], next);
    }
    std::ranges::sort(placed);
    for (std::size_t i = 0; i < placed.size(); ++i) {
      const auto [row, place] = placed[i];
      tries.push_back(&attempts.all[attempts.by_outcome[place]]);
      if (i + 1 < placed.size() && placed[i + 1].first == row) continue;
      if (const Attempt* kept = tallies.rows[row].add(tries)) {
        tallies.lost[static_cast<std::size_t>(kept - attempts.all.data())] = false;
      }
      tries.clear();
    }
  }
  return tallies;
}

}  // namespace gputally::outcomes
