#include "app/plan/words.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "app/queries/figures_words.h"
#include "base/core/spelling.h"
#include "base/render/numbers.h"

namespace gputally::plan {
namespace {

using planning::Proof;
using planning::Verdict;
using queries::local_time;
using render::counted;

std::vector<int> sizes_of(const std::vector<planning::Pool>& pools) {
  std::vector<int> sizes(pools.size());
  std::ranges::transform(pools, sizes.begin(), &planning::Pool::gpus);
  return sizes;
}

// To the second, since a deadline that moves by less than it says does not help.
std::string exact_length(Duration length) {
  const Duration hours = std::chrono::floor<std::chrono::hours>(length);
  if (hours == length || length < kHour ||
      (length < kDay && length % kMinute == Duration::zero())) {
    return format_duration(length);
  }
  return format_duration(hours) + " " + format_duration(length - hours);
}

std::string interval_words(Interval interval, const Calendar& calendar) {
  std::string end = local_time(interval.end, calendar);
  if (calendar.day_of(interval.start).contains(interval.end)) end.erase(0, end.find(' ') + 1);
  return fmt::format("{} and {} {}", local_time(interval.start, calendar), end,
                     calendar.zone_name());
}

std::vector<std::string> names_of(const Planned& planned, const std::vector<std::size_t>& jobs) {
  std::vector<std::string> names;
  names.reserve(jobs.size());
  for (const std::size_t job : jobs) {
    names.push_back(planned.problem.jobs[job].name);
  }
  return names;
}

// "4 GPUs", or "4 H100 GPUs" where other models do not count.
std::string cards_of(const Planned& planned, const Proof& proof) {
  const std::vector<planning::Pool>& pools = planned.plan.pools;
  if (proof.pools.size() == pools.size()) return counted(proof.gpus, "GPU");
  std::string models;
  for (const std::size_t pool : proof.pools) {
    models += (models.empty() ? "" : " or ") + pools[pool].model;
  }
  return counted(proof.gpus, models + " GPU");
}

// With as many decimals as it takes to tell the two apart.
std::pair<std::string, std::string> distinct_figures(double larger, double smaller) {
  int digits = 1;
  while (digits < 9 && (larger - smaller) * std::pow(10.0, digits) < 2) {
    ++digits;
  }
  const auto figure = [&](double value) {
    return render::number(value, value == std::round(value) ? 0 : digits);
  };
  return {figure(larger), figure(smaller)};
}

std::string overload_words(const Planned& planned, const Proof& proof) {
  const auto [needed, available] =
      distinct_figures(proof.needed_gpu_hours, proof.available_gpu_hours);
  const bool others = std::ranges::any_of(
      proof.pools, [&](std::size_t pool) { return !planned.plan.pools[pool].taken.empty(); });
  const bool one = proof.jobs.size() == 1;
  std::string words = fmt::format(
      "Between {}, {} {} at least {} GPU-hours wherever {}, and {} {} only {}{}.",
      interval_words(proof.interval, planned.calendar), list_names(names_of(planned, proof.jobs)),
      one ? "needs" : "need", needed, one ? "it starts" : "they start", cards_of(planned, proof),
      proof.gpus == 1 ? "gives" : "give", available, others ? " beside what others hold" : "");
  if (proof.block > 1) {
    words += fmt::format(
        " Both count only whole blocks of {} cards{}, as a job that wide cannot use fewer.",
        proof.block, planned.problem.node_size >= proof.block ? " in one node" : "");
  }
  return words;
}

std::string too_short_words(const Planned& planned, const Proof& proof) {
  Duration runtime{};
  for (const std::size_t job : proof.jobs) {
    runtime += planned.problem.jobs[job].runtime;
  }
  if (proof.interval.empty()) {
    return fmt::format("{} cannot start before the deadline, {}. No number of GPUs helps.",
                       list_names(names_of(planned, proof.jobs)),
                       local_time(proof.interval.end, planned.calendar));
  }
  return fmt::format("{} {} {}, and there is only {} between {}. No number of GPUs helps.",
                     list_names(names_of(planned, proof.jobs)),
                     proof.jobs.size() == 1 ? "runs for" : "must run in turn, which takes",
                     exact_length(runtime), exact_length(proof.interval.length()),
                     interval_words(proof.interval, planned.calendar));
}

std::string no_order_words(const Planned& planned, const Proof& proof) {
  constexpr std::size_t kMostDescribed = 6;
  std::vector<std::string> jobs = names_of(planned, proof.jobs);
  double gpu_hours = 0;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const planning::Job& job = planned.problem.jobs[proof.jobs[index]];
    gpu_hours += job.gpus * in_hours(job.runtime);
    if (jobs.size() > kMostDescribed) continue;
    jobs[index] += fmt::format(" ({} for {})", counted(job.gpus, "GPU"), exact_length(job.runtime));
  }
  const std::string interruptions =
      proof.step > Duration::zero() ? ", with interruptions every " + exact_length(proof.step) : "";
  return fmt::format(
      "Between {}, {} cannot be arranged on {}. They need {} GPU-hours in all, and every order was "
      "tried{}: in each, a job is late.",
      interval_words(proof.interval, planned.calendar), list_names(jobs, kMostDescribed),
      cards_of(planned, proof), render::plain(gpu_hours, 1), interruptions);
}

std::string moves_words(const Planned& planned, const std::vector<planning::Move>& moves) {
  constexpr std::size_t kMostNamed = 5;
  std::vector<std::string> parts;
  for (const planning::Move& move : moves) {
    const planning::Job& job = planned.problem.jobs[move.job];
    parts.push_back(fmt::format("{} by {} (to {})", job.name,
                                exact_length(move.deadline - job.deadline),
                                local_time(move.deadline, planned.calendar)));
  }
  return fmt::format("Move the deadline{} of {}.", moves.size() == 1 ? "" : "s",
                     list_names(parts, kMostNamed));
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  if (verdict == Verdict::fits) return "fits";
  return verdict == Verdict::does_not_fit ? "does-not-fit" : "unknown";
}

Instant finish_of(const planning::Schedule& schedule) {
  Instant finish = kDistantPast;
  for (const planning::Run& run : schedule) {
    finish = std::max(finish, run.time.end);
  }
  return finish;
}

std::string gpus_words(const std::vector<planning::Pool>& pools, const std::vector<int>& gpus) {
  const int total = std::accumulate(gpus.begin(), gpus.end(), 0);
  std::vector<std::string> parts;
  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    if (gpus[pool] == 0 || pools[pool].model.empty()) continue;
    if (gpus[pool] == total) return counted(total, pools[pool].model + " GPU");
    parts.push_back(fmt::format("{} {}", gpus[pool], pools[pool].model));
  }
  return counted(total, "GPU") + (parts.empty() ? "" : " (" + list_names(parts) + ")");
}

std::string verdict_words(const Planned& planned) {
  const planning::Plan& plan = planned.plan;
  const auto count = std::ssize(planned.problem.jobs);
  if (count == 0) return "No job is waiting.";
  const std::string jobs = counted(count, "job");
  const std::string gpus = gpus_words(plan.pools, sizes_of(plan.pools));
  if (plan.verdict == Verdict::fits) {
    return fmt::format("{} {} on {}, and {} by {} {}.", jobs,
                       count == 1 ? "meets its deadline" : "meet their deadlines", gpus,
                       count == 1 ? "finishes" : "all finish",
                       local_time(finish_of(plan.schedule), planned.calendar),
                       planned.calendar.zone_name());
  }
  if (plan.verdict == Verdict::unknown) {
    return fmt::format(
        "No schedule of {} on {} was found, and no proof that there is none. A longer "
        "--time-limit may settle it.",
        jobs, gpus);
  }
  const bool on_any = plan.proof->kind == Proof::Kind::too_short;
  return fmt::format("{} cannot {} on {}.", jobs,
                     count == 1 ? "meet its deadline" : "all meet their deadlines",
                     on_any ? "any number of GPUs" : gpus);
}

std::string fewest_words(const Planned& planned) {
  const planning::Plan& plan = planned.plan;
  const int at_once = plan.gpus_if_started_at_once;
  std::string words;
  if (plan.min_gpus) {
    std::string gpus = gpus_words(plan.pools, plan.min_gpus_by_pool);
    if (const int size = planned.problem.node_size; size > 0) {
      gpus += " in " + counted(*plan.min_gpus / size, "node");
    }
    words = plan.min_gpus == plan.lower_bound
                ? fmt::format("The fewest that would do is {}, which is proven. ", gpus)
                : fmt::format("The fewest found is {}; the lower bound is {}. ", gpus,
                              render::number(*plan.lower_bound, 0));
  }
  words +=
      fmt::format("Started as soon as they are ready, the jobs need {}.", counted(at_once, "GPU"));
  if (std::ranges::any_of(plan.pools, [](const auto& pool) { return !pool.taken.empty(); })) {
    words += " These counts include the cards that others hold.";
  }
  return words;
}

std::string proof_words(const Planned& planned, const Proof& proof) {
  if (proof.kind == Proof::Kind::overload) return overload_words(planned, proof);
  if (proof.kind == Proof::Kind::too_short) return too_short_words(planned, proof);
  return no_order_words(planned, proof);
}

std::string remedy_words(const Planned& planned, const planning::Remedy& remedy) {
  const std::vector<planning::Pool>& pools = planned.plan.pools;
  const int more = std::accumulate(remedy.more_gpus.begin(), remedy.more_gpus.end(), 0);
  std::string words = remedy.moves.empty() ? "" : moves_words(planned, remedy.moves);
  if (more == 0) return words;
  const std::string gpus = gpus_words(pools, remedy.more_gpus);
  if (planned.problem.pools.empty()) return fmt::format("{} They then fit on {}.", words, gpus);
  return fmt::format("{} {}, to make {}.", words.empty() ? "Add" : words + " Then add", gpus,
                     render::number(planning::total_gpus(pools) + more, 0));
}

}  // namespace gputally::plan
