#include "optimise/planning/instance.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <queue>
#include <ranges>

#include "base/core/gpu_catalogue.h"
#include "base/core/spelling.h"
#include "base/core/text.h"

namespace gputally::planning {
namespace {

// Every job that still waits follows another that does, so following them must come round.
std::unexpected<Error> refuse_cycle(const std::vector<Job>& jobs,
                                    const std::vector<std::size_t>& waits_for) {
  const auto waits = [&](std::size_t job) { return waits_for[job] > 0; };
  const auto next = [&](std::size_t job) { return *std::ranges::find_if(jobs[job].after, waits); };
  std::size_t first = 0;
  while (!waits(first)) {
    ++first;
  }
  for (std::vector<bool> seen(jobs.size()); !seen[first]; first = next(first)) {
    seen[first] = true;
  }
  constexpr int kMostNamed = 8;
  std::string cycle = jobs[first].name;
  int named = 1;
  for (std::size_t job = next(first); job != first; job = next(job)) {
    if (++named <= kMostNamed) cycle += " after " + jobs[job].name;
  }
  if (named > kMostNamed) cycle += fmt::format(" after {} more", named - kMostNamed);
  return bad_input(fmt::format("{}: the dependencies form a cycle: {} after {}", jobs[first].place,
                               printable(cycle), printable(jobs[first].name)),
                   "Take one of these out of an `after` cell.");
}

// As near to the order given as the dependencies allow.
Result<std::vector<std::size_t>> dependency_order(const std::vector<Job>& jobs) {
  std::vector<std::size_t> waits_for(jobs.size());
  std::vector<std::vector<std::size_t>> followers(jobs.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> free;
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    waits_for[job] = jobs[job].after.size();
    for (const std::size_t earlier : jobs[job].after) {
      followers[earlier].push_back(job);
    }
    if (waits_for[job] == 0) free.push(job);
  }
  std::vector<std::size_t> order;
  while (!free.empty()) {
    order.push_back(free.top());
    free.pop();
    for (const std::size_t follower : followers[order.back()]) {
      if (--waits_for[follower] == 0) free.push(follower);
    }
  }
  if (order.size() < jobs.size()) return refuse_cycle(jobs, waits_for);
  return order;
}

Task task_of(const Job& job, const std::vector<Pool>& pools, int node_size) {
  Task task{.gpus_each = job.gpus,
            .runtime = job.runtime.count(),
            .asked = {unix_ms(job.ready), unix_ms(job.deadline)},
            .interruptible = job.interruptible};
  if (node_size > 0 && job.gpus > node_size) {
    task.nodes = (job.gpus + node_size - 1) / node_size;
    task.gpus_each = node_size;
  }
  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    if (suits(pools[pool], job)) task.pools |= only(pool);
  }
  return task;
}

Steps steps_of(const std::vector<Taken>& taken) {
  Steps steps{{-kNever, 0}};
  for (const Taken& entry : taken) {
    const Time from = std::clamp(unix_ms(entry.from), -kNever, kNever);
    if (from == steps.back().from) {
      steps.back().gpus = entry.gpus;
    } else if (entry.gpus != steps.back().gpus && from < kNever) {
      steps.push_back({from, entry.gpus});
    }
  }
  return steps;
}

Time tick_of(const Instance& instance) {
  if (instance.tasks.empty()) return 1;
  const Time origin = instance.tasks.front().asked.start;
  Time tick = 0;
  for (const Task& task : instance.tasks) {
    for (const Time length : {task.runtime, task.asked.start - origin, task.asked.end - origin}) {
      tick = std::gcd(tick, length);
    }
  }
  for (const Steps& steps : instance.taken) {
    for (const Step& step : steps | std::views::drop(1)) {
      tick = std::gcd(tick, step.from - origin);
    }
  }
  return std::max<Time>(tick, 1);
}

}  // namespace

bool suits(const Pool& pool, const Job& job) {
  return job.model.empty() || pool.model.empty() || model_matches(job.model, pool.model);
}

Group Instance::everything() const {
  Group all(tasks.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Span Instance::span_of(const Group& group) const {
  Span span{kNever, -kNever};
  for (const std::size_t task : group) {
    span.start = std::min(span.start, tasks[task].window.start);
    span.end = std::max(span.end, tasks[task].window.end);
  }
  return span;
}

bool Instance::narrow_windows() {
  for (Task& task : tasks) {
    task.window = task.asked;
    for (const std::size_t earlier : task.before) {
      task.window.start = std::max(task.window.start, tasks[earlier].earliest_end());
    }
  }
  for (Task& task : tasks | std::views::reverse) {
    for (const std::size_t later : task.after) {
      task.window.end = std::min(task.window.end, tasks[later].latest_start());
    }
  }
  return std::ranges::all_of(tasks,
                             [](const Task& task) { return task.runtime <= task.window.length(); });
}

Result<Instance> instance_of(const std::vector<Job>& jobs, const std::vector<Pool>& pools,
                             int node_size) {
  if (pools.size() > std::numeric_limits<PoolSet>::digits) {
    return bad_input(fmt::format("there are {} GPU models, and the most is 64", pools.size()),
                     "Check the model column, or plan the models apart.");
  }
  Instance instance{.node_size = node_size};
  std::vector<std::size_t> task_of_job(jobs.size());
  for (const std::size_t job : TRY(dependency_order(jobs))) {
    Task task = task_of(jobs[job], pools, node_size);
    task.job = job;
    task_of_job[job] = instance.tasks.size();
    for (const std::size_t earlier : jobs[job].after) {
      task.before.push_back(task_of_job[earlier]);
      instance.tasks[task_of_job[earlier]].after.push_back(task_of_job[job]);
    }
    instance.tasks.push_back(std::move(task));
  }
  for (const Pool& pool : pools) {
    instance.taken.push_back(steps_of(pool.taken));
  }
  instance.tick = tick_of(instance);
  instance.narrow_windows();
  return instance;
}

int total(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), 0);
}

Steps accumulated(Steps changes) {
  std::ranges::sort(changes, {}, &Step::from);
  Steps levels{{-kNever, 0}};
  for (const Step& change : changes) {
    if (change.from != levels.back().from) levels.push_back({change.from, levels.back().gpus});
    levels.back().gpus += change.gpus;
  }
  return levels;
}

}  // namespace gputally::planning
