#include <fmt/core.h>

#include "base/core/bytes.h"
#include "base/core/gpu_catalogue.h"
#include "base/core/text.h"
#include "optimise/packing/packing.h"
#include "optimise/waste/load.h"

// Services that would fit a MIG instance or a smaller card.
namespace gputally::waste {
namespace {

// An instance offers about this much of the gigabytes in its name.
constexpr double kUsableOfProfile = 0.9;
// A service that is at work more than this needs its compute, whatever its memory.
constexpr double kTooBusy = 0.5;

struct Home {
  std::string profile;  // Or else
  std::string model;
  double bytes = 0;
  double compute = 1;  // As a share of the present card's, where that is known.
  int per_card = 0;
};

// From the smallest up.
std::vector<Home> homes_for(std::string_view model) {
  constexpr std::pair<std::string_view, std::string_view> kProfiles[] = {
      {"H100 NVL", "1g.12gb 1g.24gb 2g.24gb 3g.47gb"},
      {"H100", "1g.10gb 1g.20gb 2g.20gb 3g.40gb"},
      {"A100 80GB", "1g.10gb 1g.20gb 2g.20gb 3g.40gb"},
      {"A100", "1g.5gb 1g.10gb 2g.10gb 3g.20gb"},
      {"H200", "1g.18gb 1g.35gb 2g.35gb 3g.71gb"},
      {"B200", "1g.23gb 1g.45gb 2g.45gb 3g.90gb"},
      {"A30", "1g.6gb 2g.12gb"}};
  std::vector<Home> homes;
  for (const auto& [pattern, profiles] : kProfiles) {
    if (!model_matches(pattern, model)) continue;
    for (const std::string_view profile : split(profiles, " ")) {
      const MigShape shape = *mig_shape(profile, model);
      homes.push_back({.profile = std::string(profile),
                       .bytes = shape.memory_bytes * kUsableOfProfile,
                       .compute = 1.0 * shape.compute_slices / shape.card_compute_slices,
                       .per_card = shape.per_card()});
    }
    return homes;
  }
  const double present = model_memory(model).value_or(0);
  for (const char* smaller : {"T4", "L4"}) {
    const double bytes = *model_memory(smaller);
    if (bytes < 0.7 * present) homes.push_back({.model = smaller, .bytes = bytes, .compute = 0});
  }
  return homes;
}

struct Candidate {
  const Subject* subject;
  Home home;
  std::size_t finding;
};

Finding describe(const Subject& subject, const Home& home, double needed, double peak,
                 const Plan& plan) {
  const WorkloadLog& log = *subject.log;
  const std::string place =
      home.profile.empty() ? "an " + home.model : "a " + home.profile + " instance";
  Finding finding = plan.finding_on(subject, Kind::oversized);
  finding.summary = fmt::format("Needs {}, and fits {}", format_bytes(needed), place);
  if (subject.weight_bytes && log.peak_kv_usage) {
    finding.evidence.push_back(
        fmt::format("Its weights are {} and its KV cache was never over {} full, so it needs {}. "
                    "The engine takes {}.",
                    format_bytes(*subject.weight_bytes), percent(*log.peak_kv_usage),
                    format_bytes(needed), format_bytes(log.peak_card_bytes)));
  } else {
    finding.evidence.push_back(
        fmt::format("It never used more than {}.", format_bytes(log.peak_card_bytes)));
    finding.confidence = std::min(finding.confidence, Level::medium);
    if (!subject.weight_bytes)
      finding.to_supply.push_back(supply(subject, "weights: SIZE", "its real need"));
  }
  finding.evidence.push_back(
      fmt::format("At its peak each replica carried {} of what it can.", percent(peak)));
  finding.action = fmt::format(
      "Move it to {}{}.", place,
      log.engine == Engine::unknown ? "" : ", and set the engine's memory flag to suit");
  const bool carries_peak = peak <= home.compute * (1 - plan.settings.headroom);
  finding.risk = carries_peak ? Level::medium : Level::high;
  finding.risk_note = carries_peak
                          ? "Each request runs on less compute, and is slower."
                          : "It may not carry that peak on less compute, so no card counts as "
                            "freed. Load-test it there first.";
  finding.changes.emplace_back(
      MoveToSmaller{log.workload, home.profile, home.per_card, home.model, log.engine, 0.9});
  return finding;
}

// Only whole cards are freed, and it takes legal placements to know how many.
Result<void> credit(const PoolName& pool, const std::vector<Candidate>& candidates, Plan& plan) {
  packing::Problem problem{.model = pool.second, .time_limit = plan.settings.time_limit / 4};
  Move move;
  for (const Candidate& candidate : candidates) {
    move.members.push_back(candidate.subject);
    problem.pods.insert(problem.pods.end(), candidate.subject->pods,
                        {.mig_profile = candidate.home.profile});
  }
  const packing::Packing packed = TRY(packing::pack(problem));
  move.pods = static_cast<int>(packed.cards);
  if (!packed.unplaced.empty() || move.freed() <= 0) return {};
  int left = plan.add(std::move(move));
  for (const Candidate& candidate : candidates) {
    const int own = std::min(left, candidate.subject->cards);
    plan.findings[candidate.finding].gpus_freed = own;
    left -= own;
  }
  return {};
}

}  // namespace

Result<void> find_oversized(const std::vector<Subject>& subjects, Plan& plan) {
  std::map<PoolName, std::vector<Candidate>> candidates;
  for (const Subject& subject : subjects) {
    if (subject.exempt || subject.pool == nullptr || subject.cards_per_pod() != 1) continue;
    const std::optional<double> needed = subject.needed_bytes(plan.settings.headroom);
    const std::optional<Load> load = Load::of(subject, plan);
    if (!needed || !load || load->mean() / subject.pods > kTooBusy) continue;
    if (plan.moved.contains(&subject) && !subject.log->idleness().ever_active) continue;

    std::vector<Home> homes = homes_for(subject.pool->second);
    std::erase_if(homes, [&](const Home& home) { return home.bytes < *needed; });
    if (homes.empty()) continue;
    const double peak = load->peak() / subject.pods;
    const auto carries = std::ranges::find_if(homes, [&](const Home& home) {
      return peak <= home.compute * (1 - plan.settings.headroom);
    });
    // Without the weights it takes a whole day's peaks, of memory and of load, to say this.
    const bool well_seen = plan.confidence_after(subject.log->held_minutes * kMinute) > Level::low;
    if (!subject.weight_bytes && (!well_seen || (carries == homes.end() && homes[0].compute > 0)))
      continue;

    // Busy time overstates load and leaves room for doubt. Requests over capacity do not.
    if (has_capacity(subject) && carries == homes.end() && homes[0].compute > 0) continue;

    const Home& home = carries != homes.end() ? *carries : homes.back();
    plan.findings.push_back(describe(subject, home, *needed, peak, plan));
    if (plan.moved.contains(&subject)) {
      plan.findings.back().evidence.emplace_back(
          "This is an alternative: another finding counts its cards.");
    } else if (carries != homes.end() && !home.profile.empty()) {
      candidates[*subject.pool].push_back({&subject, home, plan.findings.size() - 1});
    }
  }
  for (const auto& [pool, own] : candidates) {
    TRY(credit(pool, own, plan));
  }
  return {};
}

}  // namespace gputally::waste
