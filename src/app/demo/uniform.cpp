// A fleet of any size, whose nodes are made up afresh for each fetch.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "app/demo/cluster.h"
#include "app/demo/fleet.h"

namespace gputally::demo {
namespace {

constexpr int kCardsPerNode = 8;
constexpr std::size_t kTeams = 20;

// A node's cards are taken in these groups, each by one pod after another.
constexpr std::array kGroupSizes = {1, 1, 1, 1, 2, 2};

// They average 48 hours, and the pauses between pods 12, so four fifths of the cards are held.
constexpr std::array kPodHours = {2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 30, 48, 72, 148, 360};
constexpr double kLongestPauseHours = 24;

// The window opens on a fleet that has long been running.
constexpr Duration kWarmUp = 45 * kDay;
constexpr Duration kLinger = kHour;

Duration hours(double count) {
  return std::chrono::round<std::chrono::seconds>(count * kHour);
}

std::string team_name(std::size_t team) {
  return fmt::format("team-{:02}", team + 1);
}

// When a pod is created and when it holds its cards.
struct Turn {
  Instant created;
  Interval held;
};

Turn turn_after(Instant freed, Seed seed) {
  const Instant bound = freed + hours(seed.with(0).between(0.1, kLongestPauseHours));
  const double usual_hours = kPodHours[seed.with(1).below(kPodHours.size())];
  const Duration waited = seed.with(2).chance(0.2) ? hours(seed.with(3).between(0, 2)) : Duration{};
  return {bound - waited, {bound, bound + hours(usual_hours * seed.with(4).between(0.75, 1.25))}};
}

// `id` is unique in the fleet, which keeps the names of any number of pods apart.
Pod make_pod(const Turn& turn, Seed seed, const std::string& id) {
  const std::string team = team_name(seed.with(5).below(kTeams));
  Pod pod{
      .name_space = team, .team = team, .listed = {turn.created, turn.held.end}, .held = turn.held};
  const double memory_gib = seed.with(6).between(8, 76);
  if (seed.with(7).chance(0.5)) {
    pod.controller = Controller::job;
    pod.workload = "train-" + id;
    pod.load = {Work::training, seed.with(8).between(0.3, 1), memory_gib};
    pod.fails = seed.with(9).chance(0.1);
    pod.listed.end += kLinger;
    name_pod(pod, 0);
  } else {
    pod.controller = Controller::deployment;
    pod.workload = fmt::format("serve-{}", seed.with(9).below(5));
    pod.load = {Work::serving, seed.with(8).between(0.1, 1), memory_gib};
    name_pod(pod, 0);
    pod.name = pod.owner + "-" + id;
  }
  return pod;
}

void add_pods(Node& node, int index, const std::vector<int>& cards, Instant since, Interval range) {
  const Seed group = Seed(node.name).with(cards[0]);
  Instant freed = since;
  for (int count = 0; freed < range.end + hours(kLongestPauseHours); ++count) {
    const Seed seed = group.with(count);
    const Turn turn = turn_after(freed, seed);
    freed = turn.held.end;
    if (freed + kLinger <= range.start || turn.created >= range.end) continue;
    node.pods.push_back(make_pod(turn, seed, fmt::format("n{}g{}p{}", index, cards[0], count)));
    node.pods.back().devices = cards;
  }
}

Node make_node(const FleetSize& size, int index, Interval range) {
  Node node{.name = fmt::format("h100-{:04}", index),
            .hardware = kH100,
            .cards = std::min(kCardsPerNode, size.cards - index * kCardsPerNode),
            .labels = {{"label_node_kubernetes_io_instance_type", "p5.48xlarge"}}};
  // Prometheus spreads its targets over the scrape interval.
  node.scrape_offset =
      std::chrono::floor<std::chrono::seconds>(Seed(node.name).between(0, 1) * size.scrape);

  int next_card = 0;
  for (const int group_size : kGroupSizes) {
    std::vector<int> cards;
    while (std::ssize(cards) < group_size && next_card < node.cards) {
      cards.push_back(next_card++);
    }
    if (!cards.empty()) add_pods(node, index, cards, size.window.start - kWarmUp, range);
  }
  return node;
}

}  // namespace

std::unique_ptr<prometheus::Source> uniform_fleet(FleetSize size) {
  Cluster cluster{
      .window = size.window,
      .scrape = size.scrape,
      .node_count = (size.cards + kCardsPerNode - 1) / kCardsPerNode,
      .node = [size](int index, Interval range) { return make_node(size, index, range); },
  };
  for (std::size_t team = 0; team < kTeams; ++team) {
    cluster.namespaces.push_back({team_name(team), team_name(team)});
  }
  return observe(std::move(cluster));
}

}  // namespace gputally::demo
