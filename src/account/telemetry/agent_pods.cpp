#include "account/telemetry/agent_pods.h"

#include <algorithm>
#include <map>
#include <string>

namespace gputally::telemetry {
namespace {

class PodDirectory {
 public:
  PodDirectory(const std::vector<CardSeries>& series, const KubeSeries& kube, const Mask* mask) {
    for (const auto& [name, pod] : kube.pods) {
      for (const std::string_view uid : pod.uids) {
        add(name, uid);
      }
      if (mask != nullptr) unmasked_[mask->pod(name.name_space, name.name)] = name;
    }
    // The exporter, and the agent itself, sometimes have both.
    for (const CardSeries& one : series) {
      if (one.joined && !one.holder.empty() && !one.holder_uid.empty())
        add(one.holder, one.holder_uid);
    }
    others_name_pods_ = std::ranges::any_of(kube.pods, [](const auto& pod) {
      return pod.second.asks_for_gpus() || !pod.second.info.empty() || !pod.second.named_on.empty();
    });
  }

  void join(CardSeries& series) const {
    if (const auto named = by_uid_.find(series.holder_uid); named != by_uid_.end()) {
      series.holder = named->second;
      series.joined = true;
    }
    if (Mask::is_masked(series.holder.name)) {
      const auto clear = unmasked_.find(series.holder.name);
      if (clear != unmasked_.end()) series.holder = clear->second;
      // Without the key, a pod would hold once under each of its names.
      series.joined = clear != unmasked_.end() || !others_name_pods_;
    }
    if (const auto uid = uids_.find(series.holder); uid != uids_.end()) {
      series.holder_uid = uid->second;
    }
  }

 private:
  void add(PodName name, std::string_view uid) {
    by_uid_.try_emplace(uid, name);
    uids_.try_emplace(name, uid);
  }

  std::map<std::string_view, PodName> by_uid_;
  std::map<PodName, std::string_view> uids_;
  std::map<std::string, PodName, std::less<>> unmasked_;
  bool others_name_pods_ = false;
};

bool is_agents_pod(const CardSeries& series) {
  return series.metric->from_agent() && !series.holder.empty();
}

}  // namespace

void join_agents_pods(std::vector<CardSeries>& series, KubeSeries& kube, const Mask* mask) {
  if (std::ranges::none_of(series, is_agents_pod)) return;
  const PodDirectory directory(series, kube, mask);
  for (CardSeries& one : series) {
    if (!is_agents_pod(one)) continue;
    directory.join(one);
    if (is_gpu_daemon(one.holder)) {
      one.holder = {};
    } else {
      kube.pods[one.holder].seen_by_agent = true;
    }
  }
}

}  // namespace gputally::telemetry
