#include "optimise/planning/exhaust.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <unordered_map>

namespace gputally::planning {
namespace {

constexpr std::size_t kMostSeats = 200;  // For one task. Past that the search is hopeless.
constexpr std::size_t kMostRemembered = 500'000;
constexpr Effort kEffortToShrink = 100'000;

// Some nodes that a task could run on.
struct Seat {
  int pool = 0;
  std::vector<int> nodes;
};

// False if there are too many.
bool add_seats(std::vector<Seat>& seats, Seat partial, int wanted, int nodes) {
  if (std::ssize(partial.nodes) == wanted) {
    seats.push_back(std::move(partial));
    return seats.size() <= kMostSeats;
  }
  const int last = nodes - (wanted - static_cast<int>(partial.nodes.size()));
  for (int node = partial.nodes.empty() ? 0 : partial.nodes.back() + 1; node <= last; ++node) {
    Seat longer = partial;
    longer.nodes.push_back(node);
    if (!add_seats(seats, std::move(longer), wanted, nodes)) return false;
  }
  return true;
}

std::uint64_t mixed(std::uint64_t hash, std::int64_t value) {
  hash = (hash ^ static_cast<std::uint64_t>(value)) * 0x9E3779B97F4A7C15U;
  hash = (hash ^ (hash >> 32U)) * 0xD6E8FEB86659FD93U;
  return (hash ^ (hash >> 32U)) + 1;
}

bool interchangeable(const Task& a, const Task& b) {
  return std::tie(a.nodes, a.gpus_each, a.runtime, a.window, a.pools, a.before, a.after) ==
         std::tie(b.nodes, b.gpus_each, b.runtime, b.window, b.pools, b.before, b.after);
}

// Builds schedules in order of start. If any exists, so does one with the least sum of starts, in
// which no task could start earlier by itself. Only such schedules are looked for.
class Search {
 public:
  Search(const Fleet& fleet, Group group, Effort effort, const Deadline& deadline)
      : fleet_(fleet),
        tasks_(fleet.instance().tasks),
        group_(std::move(group)),
        effort_(effort),
        deadline_(deadline),
        placements_(tasks_.size()) {
    // Dependencies have earlier ends of their windows, so they still come first.
    std::ranges::stable_sort(group_, {}, [&](std::size_t task) { return tasks_[task].window.end; });
  }

  Exhausted run() {
    if (group_.empty()) return {Verdict::fits, placements_};
    room_ = clipped(fleet_.empty_room(), fleet_.instance().span_of(group_));
    if (!describe_members()) return {};
    if (extend({.start = -kNever}, 0)) return {Verdict::fits, std::move(placements_)};
    return {effort_ < 0 ? Verdict::unknown : Verdict::does_not_fit};
  }

 private:
  struct Member {
    std::vector<Seat> seats;
    Group follows;  // The members to be placed first: its dependencies and its earlier twins.
  };

  struct Choice {
    Time start = 0;
    std::size_t member = 0;
    const Seat* seat = nullptr;
  };

  bool describe_members() {
    for (std::size_t index = 0; index < group_.size(); ++index) {
      const Task& task = tasks_[group_[index]];
      Member& member = members_.emplace_back();
      for (int pool = 0; pool < std::ssize(room_); ++pool) {
        if ((task.pools & only(pool)) == 0) continue;
        const auto nodes = static_cast<int>(room_[pool].size());
        if (task.nodes > std::ssize(room_[pool])) continue;
        if (task.nodes > static_cast<int>(kMostSeats)) return false;
        if (!add_seats(member.seats, {pool}, task.nodes, nodes)) return false;
      }
      for (std::size_t earlier = 0; earlier < index; ++earlier) {
        if (std::ranges::count(task.before, group_[earlier]) > 0 ||
            interchangeable(task, tasks_[group_[earlier]])) {
          member.follows.push_back(group_[earlier]);
        }
      }
    }
    return true;
  }

  [[nodiscard]] bool placed(std::size_t task) const { return placements_[task].placed(); }

  // Whether the node before this one is the same in every way, and so stands for both.
  [[nodiscard]] bool mirrors_another(const Seat& seat) const {
    const std::vector<Profile>& pool = room_[seat.pool];
    return std::ranges::any_of(seat.nodes, [&](int node) {
      return node > 0 && std::ranges::count(seat.nodes, node - 1) == 0 &&
             pool[node] == pool[node - 1];
    });
  }

  // Adds the member's choices, and lowers `first_end`. False if it no longer fits anywhere.
  bool look_at(std::size_t member, const Choice& last, std::vector<Choice>& choices,
               Time& first_end) {
    const std::size_t task = group_[member];
    const Span window = window_among(fleet_.instance(), placements_, task);
    const Time not_before = member < last.member ? last.start + 1 : last.start;
    const bool is_next = std::ranges::all_of(members_[member].follows,
                                             [&](std::size_t other) { return placed(other); });
    bool fits = false;
    for (const Seat& seat : members_[member].seats) {
      --effort_;
      if (mirrors_another(seat)) continue;
      const auto start = fleet_.earliest_on(room_[seat.pool], seat.nodes, task, window);
      if (!start) continue;
      if (is_next) first_end = std::min(first_end, *start + tasks_[task].runtime);
      if (*start >= not_before) {
        fits = true;
        if (is_next) choices.push_back({*start, member, &seat});
      } else if (!fits) {
        fits = fleet_.earliest_on(room_[seat.pool], seat.nodes, task, {not_before, window.end})
                   .has_value();
      }
    }
    return fits;
  }

  // Whether the work that is due by each deadline is no more than the room until then.
  [[nodiscard]] bool work_fits(Time from) const {
    __int128 spare = 0;
    for (const std::size_t index : group_) {
      if (placed(index)) continue;
      const Task& task = tasks_[index];
      for (const std::vector<Profile>& pool : room_) {
        for (const Profile& node : pool) {
          node.for_each({from, task.window.end},
                        [&](Span part, int free) { spare += __int128{free} * part.length(); });
        }
      }
      from = std::max(from, task.window.end);
      const Time held = std::max<Time>(fleet_.held_core(index).length(), 0);
      spare -= __int128{task.gpus()} * (task.runtime - held);
      if (spare < 0) return false;
    }
    return true;
  }

  // Two beginnings that leave the same future need one search: that of the one with earlier starts.
  bool seen_before(const Choice& last, __int128 sum_of_starts) {
    std::uint64_t hash = mixed(last.member, last.start);
    for (const std::size_t task : group_) {
      const Placement& placement = placements_[task];
      hash = mixed(hash, placed(task) ? std::max(placement.span.end, last.start) : -1);
      if (!placed(task) || placement.span.end <= last.start) continue;
      hash = mixed(mixed(hash, placement.pool), placement.node);
      for (const int node : placement.more_nodes) {
        hash = mixed(hash, node);
      }
    }
    if (seen_.size() > kMostRemembered) seen_.clear();
    const auto [entry, is_new] = seen_.try_emplace(hash, sum_of_starts);
    if (!is_new && entry->second <= sum_of_starts) return true;
    entry->second = sum_of_starts;
    return false;
  }

  // In the order in which to try them.
  std::vector<Choice> choices_after(const Choice& last) {
    std::vector<Choice> choices;
    Time first_end = kNever;
    for (std::size_t member = 0; member < group_.size(); ++member) {
      if (!placed(group_[member]) && !look_at(member, last, choices, first_end)) return {};
    }
    // Another task would fit whole before these.
    std::erase_if(choices, [&](const Choice& choice) { return choice.start >= first_end; });
    std::ranges::stable_sort(choices, {}, &Choice::start);
    if (!choices.empty() && !work_fits(choices.front().start)) return {};
    return choices;
  }

  bool extend(const Choice& last, __int128 sum_of_starts) {
    constexpr std::int64_t kBetweenLooksAtClock = 256;
    if (depth_ == group_.size()) return true;
    if (++visits_ % kBetweenLooksAtClock == 0 && deadline_.passed()) effort_ = -1;
    if (effort_ < 0 || seen_before(last, sum_of_starts)) return false;
    for (const Choice& choice : choices_after(last)) {
      const std::size_t task = group_[choice.member];
      const std::vector<int>& nodes = choice.seat->nodes;
      placements_[task] = {.span = {choice.start, choice.start + tasks_[task].runtime},
                           .pool = choice.seat->pool,
                           .node = nodes.front(),
                           .more_nodes = {nodes.begin() + 1, nodes.end()}};
      fleet_.occupy(room_, task, placements_[task]);
      ++depth_;
      if (extend(choice, sum_of_starts + choice.start)) return true;
      --depth_;
      fleet_.vacate(room_, task, placements_[task]);
      placements_[task] = {};
    }
    return false;
  }

  const Fleet& fleet_;
  const std::vector<Task>& tasks_;
  Group group_;
  Effort effort_;
  const Deadline& deadline_;
  std::vector<Member> members_;
  Room room_;
  Placements placements_;
  std::size_t depth_ = 0;
  std::int64_t visits_ = 0;
  std::unordered_map<std::uint64_t, __int128> seen_;
};

Group shrunk(const Fleet& fleet, Group group, const Deadline& deadline) {
  for (const std::size_t task : Group(group)) {
    Group fewer = group;
    std::erase(fewer, task);
    const Verdict verdict = exhaust(fleet, fewer, kEffortToShrink, deadline).verdict;
    if (verdict == Verdict::does_not_fit) group = std::move(fewer);
  }
  return group;
}

}  // namespace

Exhausted exhaust(const Fleet& fleet, const Group& group, Effort effort, const Deadline& deadline) {
  return Search(fleet, group, effort, deadline).run();
}

Proof no_order_proof(const Instance& instance, const Sizes& sizes, const Group& group,
                     const Deadline& deadline) {
  // A group that fails without the others' cores is a proof by itself.
  const Fleet bare(instance, sizes, Fleet::Cores::not_held);
  const Fleet held(instance, sizes);
  const bool alone =
      exhaust(bare, group, 10 * kEffortToShrink, deadline).verdict == Verdict::does_not_fit;
  const Fleet& fleet = alone ? bare : held;
  const Group culprits = shrunk(fleet, group, deadline);
  const Span span = instance.span_of(culprits);

  Proof proof{.kind = Proof::Kind::no_order, .interval = span.interval()};
  PoolSet pools = 0;
  for (std::size_t task = 0; task < instance.tasks.size(); ++task) {
    const Span core = fleet.held_core(task);
    const bool in_the_way = std::max(core.start, span.start) < std::min(core.end, span.end);
    if (!in_the_way && std::ranges::count(culprits, task) == 0) continue;
    const std::size_t job = instance.tasks[task].job;  // Which several slices may share.
    if (proof.jobs.empty() || proof.jobs.back() != job) proof.jobs.push_back(job);
    pools |= instance.tasks[task].pools;
  }
  for (std::size_t pool = 0; pool < sizes.size(); ++pool) {
    if ((pools & only(pool)) == 0) continue;
    proof.pools.push_back(pool);
    proof.gpus += sizes[pool];
  }
  return proof;
}

}  // namespace gputally::planning
