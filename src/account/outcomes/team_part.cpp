#include "account/outcomes/team_part.h"

#include "account/billing/labels.h"

namespace gputally::outcomes {

TeamPart part_of(const std::vector<std::string>& teams, const traces::Activity& activity,
                 const Charges& charges, const Attempts& attempts) {
  std::vector<bool> wanted;
  for (const std::string& name : attempts.labels[Dimension::team].names()) {
    wanted.push_back(billing::any_glob_matches(teams, name));
  }
  const auto is_wanted = [&](std::size_t attempt) -> bool {
    return wanted[attempts.rows[attempt][Dimension::team]];
  };

  // Steps are only reached through their trace, so they keep their places.
  TeamPart part{
      .activity = {.names = activity.names,
                   .origins = activity.origins,
                   .steps = activity.steps,
                   .simulated = activity.simulated},
      .charges = {.homes = charges.homes, .payers = charges.payers, .steps = charges.steps}};
  for (std::size_t i = 0; i < activity.traces.size(); ++i) {
    if (!is_wanted(i)) continue;
    part.activity.traces.push_back(activity.traces[i]);
    part.charges.traces.push_back(charges.running_cost(i));
  }
  for (std::size_t i = 0; i < activity.batch_results.size(); ++i) {
    if (!is_wanted(activity.traces.size() + i)) continue;
    part.activity.batch_results.push_back(activity.batch_results[i]);
    part.charges.batch_results.push_back(charges.batch_results[i]);
    part.charges.batch_homes.push_back(charges.batch_homes[i]);
  }
  // The workload that serves a model may be another team's.
  for (Payer& payer : part.charges.payers.all) {
    if (!payer.served_by.empty()) payer.served_by = "(self-hosted)";
  }
  return part;
}

}  // namespace gputally::outcomes
