#include "app/plan/release.h"

#include <fmt/core.h>

#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "base/core/text.h"
#include "base/render/numbers.h"

namespace gputally::plan {
namespace {

using kube::json_string;

// Pods and nodes are not watched, so their changes are seen after this long at most.
constexpr Duration kLongestWait = 30 * kSecond;
constexpr Duration kShortestWait = kSecond / 2;
constexpr Duration kWaitAfterSetback = 5 * kSecond;

bool is_gated(const ClusterJob& job) {
  return job.hold == ClusterJob::Hold::gate;
}

// With the version in it, the server refuses the patch if the Job has changed since it was read.
std::string release_patch(const ClusterJob& job, Instant now) {
  std::string annotations = fmt::format(R"("{}":"{}")", kReleasedAnnotation, rfc3339(now));
  if (is_gated(job)) {
    annotations += fmt::format(R"(,"{}":{})", kGateAnnotation,
                               job.other_gates.empty() ? "null" : json_string(job.other_gates));
  }
  return fmt::format(R"({{"metadata":{{"resourceVersion":{},"annotations":{{{}}}}}{}}})",
                     json_string(job.version), annotations,
                     is_gated(job) ? "" : R"(,"spec":{"suspend":false})");
}

class Releaser {
 public:
  Releaser(const kube::Client& cluster, const ClusterRequest& request,
           const ReleaseListeners& listeners)
      : cluster_(cluster), request_(request), listeners_(listeners) {}

  [[nodiscard]] bool has_planned() const { return has_planned_; }

  // Returns the time of the next turn.
  Result<Instant> run_round() {
    const ClusterState state = TRY(read_cluster(cluster_, request_.scope));
    const Instant now = floor_to(current_time(), kSecond);
    const ClusterPlan plan = TRY(plan_cluster(state, request_, now));
    has_planned_ = true;
    for (const std::string& note : plan.planned.notes) {
      if (!said_.contains(note)) listeners_.warning(note);
    }
    said_ = {plan.planned.notes.begin(), plan.planned.notes.end()};

    // One Job that the server refuses must not keep the others waiting.
    Result<Instant> outcome = plan.next_turn;
    for (const ClusterJob& job : plan.due) {
      const Result<void> released = release(job, now);
      if (!released && outcome) outcome = std::unexpected(released.error());
    }
    return outcome;
  }

 private:
  Result<void> release(const ClusterJob& job, Instant now) {
    const kube::Collection jobs{"batch/v1", "jobs", job.name_space};
    if (TRY(cluster_.patch(jobs, job.name, release_patch(job, now)))) {
      return listeners_.released(job, now);
    }
    listeners_.warning(job.job.name +
                       " changed while it was planned, and waits for the next round.");
    return {};
  }

  const kube::Client& cluster_;
  const ClusterRequest& request_;
  const ReleaseListeners& listeners_;
  std::set<std::string> said_;
  bool has_planned_ = false;
};

// Watches the Jobs on a thread of its own.
class Changes {
 public:
  Changes(const kube::Client& cluster, kube::Collection jobs)
      : thread_([this, &cluster, jobs = std::move(jobs)](const std::stop_token& stop) {
          const auto ignore = [](const kube::Value& /*job*/) { return Result<void>(); };
          const auto settled = [this] {
            wake({});
            return Result<void>();
          };
          // The rounds meet the same outage, and report it.
          const auto interrupted = [](const Error& /*error*/) {};
          wake(cluster.watch(jobs, {[] {}, ignore, ignore, settled, interrupted}, stop));
        }) {}

  // Until a Job has changed since the last call, or for `longest`.
  Result<void> wait(Duration longest) {
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, longest, [this] { return changed_; });
    changed_ = false;
    return watched_;
  }

 private:
  void wake(Result<void> watched) {
    const std::scoped_lock lock(mutex_);
    watched_ = std::move(watched);
    changed_ = true;
    woken_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable woken_;
  bool changed_ = false;
  Result<void> watched_;
  std::jthread thread_;  // Last, so that it ends first.
};

}  // namespace

Result<void> release_due(const kube::Client& cluster, const ClusterRequest& request,
                         const ReleaseListeners& listeners) {
  TRY(Releaser(cluster, request, listeners).run_round());
  return {};
}

Result<void> keep_releasing(const kube::Client& cluster, const ClusterRequest& request,
                            const ReleaseListeners& listeners) {
  Releaser releaser(cluster, request, listeners);
  Changes changes(cluster, request.scope.jobs());
  while (true) {
    const Result<Instant> next_turn = releaser.run_round();
    if (!releaser.has_planned()) return std::unexpected(next_turn.error());
    if (!next_turn) listeners.setback(next_turn.error());
    std::this_thread::sleep_for(next_turn ? kShortestWait : kWaitAfterSetback);
    const Instant now = current_time();
    TRY(changes.wait(std::min(next_turn.value_or(now) - now, kLongestWait)));
  }
}

std::string release_line(const ClusterJob& job, Instant now, queries::Format format) {
  const std::string_view through = is_gated(job) ? "gate" : "suspend";
  if (format == queries::Format::json) {
    return fmt::format(R"({{"time":"{}","released":{},"through":"{}","gpus":{},"deadline":"{}"}})",
                       rfc3339(now), json_string(job.job.name), through, job.job.gpus,
                       rfc3339(job.job.deadline)) +
           "\n";
  }
  return fmt::format("{} released {} ({}): {} for {}, due {}\n", rfc3339(now),
                     printable(job.job.name), through, render::counted(job.job.gpus, "GPU"),
                     format_duration(job.job.runtime), rfc3339(job.job.deadline));
}

}  // namespace gputally::plan
