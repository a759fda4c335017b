#include "app/plan/cluster_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "app/queries/figures_words.h"
#include "base/core/gpu_catalogue.h"
#include "base/core/spelling.h"
#include "base/render/numbers.h"

namespace gputally::plan {
namespace {

using planning::Pool;
using Stage = ClusterJob::Stage;
using Hold = ClusterJob::Hold;

// After this long, a released Job that has not started is worth a warning.
constexpr Duration kSlowStart = 2 * kMinute;

bool holds_cards(const ClusterJob& job) {
  return job.annotated && (job.stage == Stage::released || job.stage == Stage::running);
}

bool overruns(const ClusterJob& job, Instant now) {
  return job.stage == Stage::running && job.since + job.job.runtime <= now;
}

// Always after `now`: cards are only free once their Job is seen to have ended.
Instant expected_end(const ClusterJob& job, Instant now) {
  if (!holds_cards(job) || job.job.runtime == Duration::zero()) return kDistantFuture;
  if (job.stage == Stage::released) return now + job.job.runtime;
  if (!overruns(job, now)) return job.since + job.job.runtime;
  return ceil_to(now + std::min(std::max(job.job.runtime / 10, kMinute), job.job.runtime), kSecond);
}

Pools pools_of_nodes(const std::vector<GpuNode>& nodes) {
  std::map<std::string, int> cards;
  for (const GpuNode& node : nodes) {
    cards[node.model] += node.gpus;
  }
  Pools pools;
  for (const auto& [model, gpus] : cards) {
    pools.push_back({model.empty() && cards.size() > 1 ? "unlabelled" : model, gpus});
  }
  return pools;
}

class Round {
 public:
  Round(const ClusterState& state, const ClusterRequest& request, Instant now)
      : state_(state), request_(request), now_(now) {
    problem().pools = request.pools.empty() ? pools_of_nodes(state.nodes) : request.pools;
    problem().node_size = request.node_size;
    problem().time_limit = request.time_limit;
    problem().seeks_fewest = !request.to_release;
    result_.planned.calendar = request.scope.calendar;
    for (const ClusterJob& job : state.jobs) {
      by_name_[job.job.name] = &job;
    }
  }

  Result<ClusterPlan> run() {
    take_held_cards();
    admit_waiting_jobs();
    for (const ClusterJob& job : state_.jobs) {
      if (holds_cards(job)) watch_over(job);
    }
    result_.planned.plan = TRY(planning::plan(problem()));
    hand_out_turns();
    return std::move(result_);
  }

 private:
  planning::Problem& problem() { return result_.planned.problem; }

  void note(const ClusterJob& job, std::string_view words) {
    result_.planned.notes.push_back(fmt::format("{} {}.", job.job.name, words));
  }

  // A node selector has the whole label, and --gpus may name the model in short or not at all.
  planning::Job with_pool_model(planning::Job job) {
    if (std::ranges::any_of(problem().pools, &std::string::empty, &Pool::model)) job.model.clear();
    for (const Pool& pool : request_.pools) {
      if (!job.model.empty() && model_matches(pool.model, job.model)) job.model = pool.model;
    }
    return job;
  }

  // What is free in the end, or for a report what there is, in the best pool for the job.
  int room_for(const planning::Job& job) {
    int most = 0;
    for (const Pool& pool : problem().pools) {
      const int kept = request_.to_release && !pool.taken.empty() ? pool.taken.back().gpus : 0;
      if (suits(pool, job)) most = std::max(most, pool.gpus - kept);
    }
    const int size = request_.node_size;
    return size > 0 && job.gpus > size ? most / size * size : most;
  }

  void take_held_cards() {
    Pools& pools = problem().pools;
    std::map<std::string, const ClusterJob*> by_uid;
    for (const ClusterJob& job : state_.jobs) {
      by_uid[job.uid] = &job;
    }
    std::map<std::string, std::size_t> pool_of_node;
    for (const GpuNode& node : state_.nodes) {
      const std::string model = node.model.empty() && pools.size() > 1 ? "unlabelled" : node.model;
      pool_of_node[node.name] = std::ranges::find(pools, model, &Pool::model) - pools.begin();
    }

    std::vector<std::map<Instant, int>> freed(pools.size());  // Cards by when they come free.
    std::map<std::string, int> on_nodes;
    for (const BoundPod& pod : state_.pods) {
      on_nodes[pod.job_uid] += request_.pools.empty() ? pod.gpus : 0;
      const auto pool = pool_of_node.find(pod.node);
      if (pool == pool_of_node.end()) continue;
      const auto job = by_uid.find(pod.job_uid);
      freed[pool->second]
           [job == by_uid.end() ? kDistantFuture : expected_end(*job->second, now_)] += pod.gpus;
    }
    // Nothing tells which model the scheduler will pick for the rest, so each keeps room for them.
    for (const ClusterJob& job : state_.jobs) {
      const int unbound = holds_cards(job) ? job.job.gpus - on_nodes[job.uid] : 0;
      for (std::size_t pool = 0; pool < pools.size() && unbound > 0; ++pool) {
        if (suits(pools[pool], with_pool_model(job.job)))
          freed[pool][expected_end(job, now_)] += unbound;
      }
    }
    for (std::size_t pool = 0; pool < pools.size(); ++pool) {
      if (!freed[pool].empty()) pools[pool].taken = taken_until(freed[pool]);
    }
  }

  [[nodiscard]] std::vector<planning::Taken> taken_until(
      const std::map<Instant, int>& freed) const {
    std::vector<planning::Taken> taken{{now_, 0}};
    for (const auto& [time, gpus] : freed) {
      taken.front().gpus += gpus;
    }
    for (const auto& [time, gpus] : freed) {
      if (time != kDistantFuture) taken.push_back({time, taken.back().gpus - gpus});
    }
    return taken;
  }

  // Nothing while a Job that it follows is neither done, under way, nor in the plan.
  std::optional<planning::Job> with_dependencies(const ClusterJob& waiting) {
    planning::Job job = with_pool_model(waiting.job);
    job.ready = std::max(job.ready, now_);
    for (const std::string& name : waiting.after) {
      const auto found = by_name_.find(waiting.name_space + "/" + name);
      if (found == by_name_.end()) return std::nullopt;
      const ClusterJob& earlier = *found->second;
      if (const auto planned = places_.find(&earlier); planned != places_.end()) {
        job.after.push_back(planned->second);
      } else if (const Instant end = expected_end(earlier, now_); end != kDistantFuture) {
        job.ready = std::max(job.ready, end);
      } else if (earlier.stage != Stage::succeeded) {
        return std::nullopt;
      }
    }
    return job;
  }

  bool can_be_planned(const ClusterJob& job) {
    const int room = room_for(with_pool_model(job.job));
    if (!job.fault.empty()) {
      note(job, "is left waiting: " + job.fault);
    } else if (job.job.gpus > room) {
      note(job, fmt::format("is left waiting: it needs {} at once, and the pool can give it {}",
                            render::counted(job.job.gpus, "GPU"), room));
    } else if (job.hold == Hold::none) {
      note(job, fmt::format("lacks the gate {}, so Kueue may start it out of turn", kOurGate));
    }
    return job.fault.empty() && job.job.gpus <= room;
  }

  // A Job joins after all that it follows, so a cycle never does.
  void admit_waiting_jobs() {
    std::vector<const ClusterJob*> left;
    for (const ClusterJob& job : state_.jobs) {
      if (job.annotated && job.stage == Stage::waiting && can_be_planned(job)) left.push_back(&job);
    }
    const auto admit = [&](const ClusterJob* waiting) {
      std::optional<planning::Job> job = with_dependencies(*waiting);
      if (!job) return false;
      places_[waiting] = waiting_.size();
      waiting_.push_back(waiting);
      problem().jobs.push_back(*std::move(job));
      return true;
    };
    while (std::erase_if(left, admit) > 0) {
    }
    for (const ClusterJob* job : left) {
      note(*job, fmt::format("is left waiting: of {}, which it follows, one is missing, failed, "
                             "not planned or in a cycle",
                             list_names(job->after)));
    }
  }

  void at_risk(const ClusterJob& job, std::string_view cause) {
    note(job, fmt::format("is at risk of missing its deadline, {}{}",
                          queries::local_time(job.job.deadline, request_.scope.calendar), cause));
  }

  void watch_over(const ClusterJob& job) {
    holders_.push_back(job.job.name);
    if (!job.fault.empty()) return note(job, "is under way, but " + job.fault);
    if (job.hold == Hold::gate) {
      note(job, "runs although it is gated: check that Kueue's AdmissionGatedBy feature is on");
    }
    if (overruns(job, now_)) {
      note(job, fmt::format("has overrun its runtime of {}, and keeps its cards until it ends",
                            format_duration(job.job.runtime)));
    }
    if (job.stage == Stage::released && now_ - job.since > kSlowStart) {
      note(job,
           "was released and is not running, which blocks its cards: see its events and queue");
    }
    if (expected_end(job, now_) > job.job.deadline) at_risk(job, "");
  }

  void hand_out_turns() {
    const planning::Plan& plan = result_.planned.plan;
    const planning::Schedule* schedule = &plan.schedule;
    for (const planning::Remedy& remedy : plan.remedies) {
      if (std::ranges::max(remedy.more_gpus) > 0) continue;
      schedule = &remedy.schedule;
      for (const planning::Move& move : remedy.moves) {
        at_risk(*waiting_[move.job],
                holders_.empty() ? "" : ", while cards are held by " + list_names(holders_));
      }
    }
    for (const planning::Run& run : *schedule) {
      if (run.time.start > now_) {
        result_.next_turn = std::min(result_.next_turn, run.time.start);
      } else if (waiting_[run.job]->hold != Hold::none) {
        result_.due.push_back(*waiting_[run.job]);
      }
    }
  }

  const ClusterState& state_;
  const ClusterRequest& request_;
  Instant now_;
  std::map<std::string, const ClusterJob*> by_name_;
  std::vector<const ClusterJob*> waiting_;  // As in the problem.
  std::map<const ClusterJob*, std::size_t> places_;
  std::vector<std::string> holders_;
  ClusterPlan result_;
};

}  // namespace

Result<ClusterPlan> plan_cluster(const ClusterState& state, const ClusterRequest& request,
                                 Instant now) {
  return Round(state, request, now).run();
}

}  // namespace gputally::plan
