#include <algorithm>
#include <map>

#include "account/telemetry/pod_history.h"
#include "base/core/gpu_catalogue.h"
#include "base/core/text.h"

namespace gputally::telemetry {
namespace {

constexpr double kMostAsked = 100'000;

// What one container requests, by resource.
struct Requests {
  std::string_view node;
  std::map<std::string_view, double> amounts;
  bool operator==(const Requests&) const = default;

  [[nodiscard]] std::optional<double> of(std::string_view resource) const {
    const auto found = amounts.find(resource);
    return found == amounts.end() ? std::nullopt : std::optional(found->second);
  }
};

Result<Timeline<Requests>> requests_over_time(const ContainerSeries& container, Interval range) {
  Timeline<Requests> all;
  for (const auto& [resource, series] : container.requests) {
    auto one = TRY(newest_of(series, range, [](const prometheus::SeriesName& name, double amount) {
      Requests requests{.node = object_label(name, "node")};
      if (amount > 0) requests.amounts[name.label("resource")] = amount;
      return requests;
    }));
    all = merged(std::move(all), std::move(one), [](Requests a, Requests b) {
      a.node = std::max(a.node, b.node);
      a.amounts.merge(b.amounts);
      return a;
    });
  }
  return all;
}

std::vector<Ask> asks_in(const Requests& requests) {
  const auto mebibytes = requests.of("nvidia_com_gpumem");
  const auto percentage = requests.of("nvidia_com_gpumem_percentage");
  const bool hami = mebibytes || percentage || requests.of("nvidia_com_gpucores");
  std::vector<Ask> asks;
  for (const auto& [name, amount] : requests.amounts) {
    const auto resource = GpuResource::parse(name);
    if (resource) asks.push_back({.resource = *resource, .amount = std::min(amount, kMostAsked)});
  }
  if (!hami) return asks;
  // HAMi takes a request for memory or cores alone to mean one card.
  if (asks.empty()) asks.push_back({.amount = 1});
  asks[0].scheduler = Ask::Scheduler::hami;
  if (mebibytes) {
    asks[0].bytes = *mebibytes * kMiB;
  } else if (percentage) {
    asks[0].fraction = *percentage / 100;
  }
  return asks;
}

PodState annotated_state(const prometheus::SeriesName& name, double /*value*/) {
  if (!name.label("annotation_hami_io_vgpu_devices_allocated").empty()) {
    return {.placed_by_hami = true};
  }
  const auto number = [&](std::string_view label) { return parse_number(name.label(label)); };
  Ask ask{.amount = number("annotation_gpu_fraction_num_devices").value_or(1),
          .scheduler = Ask::Scheduler::kai,
          .fraction = number("annotation_gpu_fraction")};
  if (const auto mebibytes = number("annotation_gpu_memory")) ask.bytes = *mebibytes * kMiB;
  const bool valid = ask.amount > 0 && ask.amount <= kMostAsked &&
                     ask.fraction.value_or(ask.bytes.value_or(0)) > 0;
  return valid ? PodState{.asks = {ask}} : PodState{};
}

// Any series that shows a node shows that the pod is bound.
PodState joined(PodState a, const PodState& b) {
  if (a.node.empty()) a.node = b.node;
  a.unbound = a.node.empty() && (a.unbound || b.unbound);
  a.finished = a.finished || b.finished;
  a.placed_by_hami = a.placed_by_hami || b.placed_by_hami;
  a.asks.insert(a.asks.end(), b.asks.begin(), b.asks.end());
  return a;
}

// Init containers run one at a time, before the others, so a pod holds the most that any needs.
PodState with_init_container(PodState pod, PodState init) {
  for (Ask& ask : init.asks) {
    for (const Ask& counted : pod.asks) {
      if (counted.resource == ask.resource) ask.amount -= counted.amount;
    }
  }
  std::erase_if(init.asks, [](const Ask& ask) { return ask.amount <= 0; });
  return joined(std::move(pod), init);
}

Result<Timeline<PodState>> container_states(const ContainerSeries& container, Interval range) {
  const Timeline<Requests> requested = TRY(requests_over_time(container, range));
  Timeline<PodState> states;
  for (const auto& [time, requests] : requested) {
    append(states, time,
           {.node = requests.node, .unbound = requests.node.empty(), .asks = asks_in(requests)});
  }
  return states;
}

Result<Timeline<PodState>> states_of_one_life(const PodSeries& series, Interval range) {
  const auto from_info = [](const prometheus::SeriesName& name, double /*value*/) {
    const std::string_view node = object_label(name, "node");
    return PodState{.node = node, .unbound = node.empty()};
  };
  const auto from_phase = [](const prometheus::SeriesName& /*name*/, double value) {
    return PodState{.finished = value == 1};
  };

  Timeline<PodState> states;
  for (const bool init : {false, true}) {
    for (const auto& [name, container] : series.containers) {
      if (container.init != init) continue;
      Timeline<PodState> asked = TRY(container_states(container, range));
      states = init ? merged(std::move(states), std::move(asked), with_init_container)
                    : merged(std::move(states), std::move(asked), joined);
    }
  }
  for (const Result<Timeline<PodState>>& more :
       {newest_of(series.info, range, from_info),
        newest_of(series.annotations, range, annotated_state),
        newest_of(series.succeeded, range, from_phase),
        newest_of(series.failed, range, from_phase)}) {
    states = merged(std::move(states), TRY(more), joined);
  }
  return states;
}

PodSeries with_uid(PodSeries series, std::string_view uid) {
  const auto keep_own = [&](SeriesList& list) {
    std::erase_if(list, [&](const auto* one) { return one->name().label("uid") != uid; });
  };
  for (SeriesList* list : {&series.info, &series.annotations, &series.succeeded, &series.failed}) {
    keep_own(*list);
  }
  for (auto& [name, container] : series.containers) {
    for (auto& [resource, requests] : container.requests) {
      keep_own(requests);
    }
  }
  return series;
}

}  // namespace

Result<Timeline<PodState>> pod_states(const PodSeries& series, Interval range) {
  if (series.uids.size() < 2 || series.has_series_without_uid) {
    return states_of_one_life(series, range);
  }
  // A pod that is recreated under its name ends the one before, whose last samples still stand.
  std::vector<Timeline<PodState>> lives;
  for (const std::string_view uid : series.uids) {
    Timeline<PodState> life = TRY(states_of_one_life(with_uid(series, uid), range));
    if (!life.empty()) lives.push_back(std::move(life));
  }
  std::ranges::stable_sort(lives, {}, [](const auto& life) { return life.front().time.start; });
  return all_merged(std::move(lives),
                    [](const PodState& /*older*/, const PodState& newer) { return newer; });
}

}  // namespace gputally::telemetry
