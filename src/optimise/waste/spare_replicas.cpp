#include <fmt/core.h>
#include <fmt/format.h>

#include "base/core/bytes.h"
#include "base/core/gpu_catalogue.h"
#include "optimise/waste/load.h"

// Services with more replicas than their peaks need, alone or together.
namespace gputally::waste {
namespace {

// A service that is at work more than this has no bursts to interleave.
constexpr double kLowMean = 0.35;
// Sharing may add this much to a peak that is above the headroom already.
constexpr double kBackground = 0.05;
constexpr std::size_t kMostSharers = 8;
// Joint peaks take a pass over the window each, so a service tries only the latest cards.
constexpr std::size_t kCardsTried = 16;

struct Service {
  const Subject* subject;
  Load load;
  int replicas;  // The fewest that it needs alone, and no more than it has.

  [[nodiscard]] double utilisation() const { return load.mean() / subject->pods; }
};

bool can_scale(const Subject& subject) {
  const std::string& kind = subject.log->workload.kind;
  return kind != "Pod" && kind != "DaemonSet";
}

void note_estimate(const Subject& subject, Finding& finding) {
  if (has_capacity(subject)) return;
  finding.confidence = std::min(finding.confidence, Level::medium);
  finding.to_supply.push_back(
      subject.log->has_request_counter
          ? supply(subject, "capacity: N",
                   "the requests a second that a replica can serve, in place of busy time")
          : fmt::format("Scrape the engine of {} and state its capacity: its load was taken from "
                        "busy time.",
                        subject.name()));
}

std::string describe_load(const Load& load, const Plan& plan) {
  return fmt::format("{:.2f} replicas' worth on average and {:.2f} at the peak, on {}", load.mean(),
                     load.peak(), plan.local(load.peak_time()));
}

Finding pool_finding(const std::vector<const Service*>& members, const Load& load, const Move& move,
                     const Plan& plan) {
  const Subject& first = *members.front()->subject;
  Finding finding = plan.finding_on(first, Kind::duplicate_base);
  finding.workload.kind = "";
  finding.workload.name = first.base;
  Pool pool{.base = first.base, .replicas = move.pods, .cards_per_replica = move.cards_per_pod};
  Spend spend;
  std::set<std::string> owners;
  std::set<std::string> names;
  int alone = 0;
  for (const Service* member : members) {
    const WorkloadLog& log = *member->subject->log;
    pool.members.push_back(log.workload);
    spend.add(log.held);
    owners.insert(log.team);
    names.insert(member->subject->name());
    alone += member->replicas * move.cards_per_pod;
    if (log.workload.name_space != first.log->workload.name_space) finding.workload.name_space = "";
    finding.confidence =
        std::min(finding.confidence, plan.confidence_after(log.held_minutes * kMinute));
    note_estimate(*member->subject, finding);
  }
  std::ranges::sort(pool.members);
  finding.owner = fmt::format("{}", fmt::join(owners, ", "));
  finding.gpu_hours = spend.gpu_hours();
  finding.cost = spend.rounded(plan.scope.currency);
  // Whether the fine-tunes are low-rank is not in any metric.
  finding.confidence = std::min(finding.confidence, Level::medium);
  finding.summary = fmt::format("{} fine-tunes on {} fit {}", members.size(),
                                counted(move.cards_before(), "card"), move.cards_after());
  finding.evidence = {
      fmt::format("{} serve fine-tunes of {}.", fmt::join(names, ", "), first.base),
      fmt::format("Together they take {}.", describe_load(load, plan)),
      fmt::format("Each sized for its own peak, they would need {}.", counted(alone, "card"))};
  finding.action = fmt::format(
      "Serve them as adapters from one pool of {}, sized for the joint peak with {} headroom and "
      "{} "
      "multi-LoRA overhead.",
      counted(move.pods, "replica"), percent(plan.settings.headroom),
      percent(plan.settings.lora_overhead));
  finding.risk = Level::high;
  finding.risk_note =
      "Extraction has to confirm that each is a low-rank change to the base, and they then share "
      "one pool's failures.";
  finding.changes.emplace_back(std::move(pool));
  return finding;
}

// A busy service gains nothing from a pool and pays its overhead, so the quietest join first.
void find_pool(std::vector<const Service*> kin, Plan& plan) {
  std::ranges::stable_sort(kin, {}, &Service::utilisation);
  const double capacity = 1 - plan.settings.lora_overhead;
  const double usable = capacity * (1 - plan.settings.headroom);
  Load joint(plan.scope.window);
  std::optional<Load> best;
  std::size_t best_count = 0;
  int best_gain = 0;
  int alone = 0;
  for (std::size_t count = 1; count <= kin.size(); ++count) {
    joint.add(kin[count - 1]->load);
    alone += kin[count - 1]->replicas;
    const int gain = alone - joint.replicas_for(usable);
    if (count < 2 || gain <= best_gain) continue;
    best = joint;
    best_count = count;
    best_gain = gain;
  }
  if (!best) return;
  std::vector<std::string> left_out;
  for (const Service* busier : std::span(kin).subspan(best_count)) {
    left_out.push_back(busier->subject->name());
  }
  kin.resize(best_count);
  Move move{.pods = best->replicas_for(usable), .cards_per_pod = kin[0]->subject->cards_per_pod()};
  for (const Service* member : kin) {
    move.members.push_back(member->subject);
  }
  Finding finding = pool_finding(kin, *best, move, plan);
  if (!left_out.empty()) {
    finding.evidence.push_back(
        fmt::format("Left out, as the pool would grow by at least what they need alone: {}.",
                    fmt::join(left_out, ", ")));
  }
  plan.replays.push_back(best->replay("pool of " + kin[0]->subject->base, move, capacity, usable));
  finding.gpus_freed = plan.add(std::move(move));
  plan.findings.push_back(std::move(finding));
}

void find_fewer_replicas(const Service& service, Plan& plan) {
  const Subject& subject = *service.subject;
  if (service.replicas >= subject.pods) return;
  Move move{{&subject}, service.replicas, subject.cards_per_pod()};
  Finding finding = plan.finding_on(subject, Kind::low_traffic);
  finding.summary = fmt::format("Its peak fits {} of its {} replicas", move.pods, subject.pods);
  finding.evidence.push_back(fmt::format("It takes {}.", describe_load(service.load, plan)));
  finding.action = fmt::format(
      "Run {}, which leaves {} headroom at the peak. Larger batches may need fewer still.",
      counted(move.pods, "replica"), percent(plan.settings.headroom));
  finding.risk = move.pods == 1 ? Level::medium : Level::low;
  finding.risk_note = move.pods == 1 ? "One replica has no spare for a failure or a rollout."
                                     : "A peak above any in the window would queue.";
  note_estimate(subject, finding);
  finding.changes.emplace_back(SetReplicas{subject.log->workload, move.pods});
  plan.replays.push_back(service.load.replay(subject.name(), move, 1, 1 - plan.settings.headroom));
  finding.gpus_freed = plan.add(std::move(move));
  plan.findings.push_back(std::move(finding));
}

struct SharedCard {
  std::vector<const Subject*> sharers;
  Load load;
  double bytes = 0;
  double highest_peak = 0;  // Of any one sharer.
};

void propose_sharing(const SharedCard& card, double card_bytes, Plan& plan) {
  Move move{card.sharers, 1};
  std::vector<std::string> names;
  std::ranges::transform(card.sharers, std::back_inserter(names), &Subject::name);
  for (const Subject* subject : card.sharers) {
    const double needed = *subject->needed_bytes(plan.settings.headroom);
    Finding finding = plan.finding_on(*subject, Kind::low_traffic);
    finding.summary =
        fmt::format("Its bursts fit one card with {}", counted(std::ssize(names) - 1, "other"));
    finding.evidence = {
        fmt::format("{} together take {}.", fmt::join(names, ", "), describe_load(card.load, plan)),
        fmt::format("They need {} of the card's {}.", format_bytes(card.bytes),
                    format_bytes(card_bytes))};
    finding.action = fmt::format(
        "Put the {} on one card by time-slicing or MPS, each with a memory limit.", names.size());
    finding.risk = Level::medium;
    finding.risk_note =
        "Time-slicing isolates neither memory nor faults, and bursts that meet are slower.";
    note_estimate(*subject, finding);
    // Each gets its need, and its part of what the card has to spare.
    finding.changes.emplace_back(ShareCard{subject->log->workload, static_cast<int>(names.size()),
                                           subject->log->engine, 0.95 * needed / card.bytes});
    finding.gpus_freed = subject == card.sharers.front() ? 0 : 1;
    plan.findings.push_back(std::move(finding));
  }
  const double usable = std::max(1 - plan.settings.headroom, card.load.peak());
  plan.replays.push_back(
      card.load.replay(fmt::format("{}", fmt::join(names, " + ")), move, 1, usable));
  plan.add(std::move(move));
}

void find_sharers(std::vector<const Service*> services, double card_bytes, Plan& plan) {
  const auto bytes_of = [&](const Service* one) {
    return *one->subject->needed_bytes(plan.settings.headroom);
  };
  std::ranges::stable_sort(services, std::greater{}, bytes_of);
  std::vector<SharedCard> cards;
  for (const Service* service : services) {
    const double own_peak = service->load.peak();
    const auto has_room = [&](const SharedCard& card) {
      if (card.sharers.size() == kMostSharers || card.bytes + bytes_of(service) > 0.95 * card_bytes)
        return false;
      const double as_it_is = std::max(card.highest_peak, own_peak) + kBackground;
      return card.load.joint_peak(service->load) <=
             std::clamp(as_it_is, 1 - plan.settings.headroom, 1.0) + 1e-6;
    };
    auto card = std::find_if(cards.end() - std::min<std::ptrdiff_t>(std::ssize(cards), kCardsTried),
                             cards.end(), has_room);
    if (card == cards.end()) card = cards.insert(card, {.load = Load(plan.scope.window)});
    card->sharers.push_back(service->subject);
    card->load.add(service->load);
    card->bytes += bytes_of(service);
    card->highest_peak = std::max(card->highest_peak, own_peak);
  }
  for (const SharedCard& card : cards) {
    if (card.sharers.size() > 1) propose_sharing(card, card_bytes, plan);
  }
}

}  // namespace

void find_spare_replicas(const std::vector<Subject>& subjects, Plan& plan) {
  std::vector<Service> services;
  for (const Subject& subject : subjects) {
    std::optional<Load> load = plan.can_move(subject) ? Load::of(subject, plan) : std::nullopt;
    if (!load) continue;
    const int needed = load->replicas_for(1 - plan.settings.headroom);
    services.push_back({&subject, *std::move(load),
                        can_scale(subject) ? std::min(needed, subject.pods) : subject.pods});
  }

  std::map<std::tuple<PoolName, std::string, int>, std::vector<const Service*>> by_base;
  for (const Service& service : services) {
    const Subject& subject = *service.subject;
    if (!subject.base.empty())
      by_base[{*subject.pool, subject.base, subject.cards_per_pod()}].push_back(&service);
  }
  for (auto& [base, kin] : by_base) {
    find_pool(std::move(kin), plan);
  }

  std::map<PoolName, std::vector<const Service*>> lone;
  for (const Service& service : services) {
    const Subject& subject = *service.subject;
    if (plan.can_move(subject)) find_fewer_replicas(service, plan);
    if (plan.can_move(subject) && subject.cards == 1 && service.load.mean() <= kLowMean &&
        subject.needed_bytes(plan.settings.headroom)) {
      lone[*subject.pool].push_back(&service);
    }
  }
  for (auto& [pool, quiet] : lone) {
    if (const auto bytes = model_memory(pool.second)) find_sharers(std::move(quiet), *bytes, plan);
  }
}

}  // namespace gputally::waste
