#include <fmt/core.h>
#include <fmt/format.h>

#include <ranges>

#include "optimise/waste/plan.h"

// Findings that are lines of the bill.
namespace gputally::waste {
namespace {

Finding finding_on(Kind kind, const Workload& workload, const Observations::Charge& charge,
                   const Plan& plan) {
  return {.kind = kind,
          .workload = workload,
          .owner = charge.team,
          .confidence = Level::high,
          .gpu_hours = charge.spend.gpu_hours(),
          .cost = charge.spend.rounded(plan.scope.currency)};
}

std::string some_nodes(const std::set<std::string>& nodes) {
  constexpr std::size_t kShown = 3;
  const std::string first = fmt::format("{}", fmt::join(nodes | std::views::take(kShown), ", "));
  return nodes.size() > kShown ? fmt::format("{} and {} more", first, nodes.size() - kShown)
                               : first;
}

}  // namespace

void find_charges(const Observations& seen, Plan& plan) {
  for (const auto& [workload, charge] : seen.trespass) {
    Finding finding = finding_on(Kind::trespass, workload, charge, plan);
    finding.summary = "Uses cards that it was never given";
    finding.evidence.push_back(
        fmt::format("The agent found its processes on {}, for {:.1f} GPU-hours of memory.",
                    some_nodes(charge.nodes), finding.gpu_hours));
    finding.action = "Give it a GPU request, and close the way in: `gputally audit` names it.";
    finding.risk = Level::medium;
    finding.risk_note = "Without a request it loses its GPU once the runtime is fixed.";
    plan.findings.push_back(std::move(finding));
  }
  for (const auto& [workload, charge] : seen.unowned) {
    Finding finding = finding_on(Kind::unowned, workload, charge, plan);
    finding.summary = "No team rule matches its pods";
    finding.evidence.push_back(fmt::format("They held {:.1f} GPU-hours on {}.", finding.gpu_hours,
                                           some_nodes(charge.nodes)));
    finding.action = "Name an owner under `teams` in the config.";
    plan.findings.push_back(std::move(finding));
  }
}

}  // namespace gputally::waste
