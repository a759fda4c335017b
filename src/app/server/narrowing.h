#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "account/billing/tariff.h"
#include "account/chargeback/account.h"
#include "app/queries/usage_source.h"
#include "app/server/options.h"

// What a viewer may not see is dropped before any report reads it, so that no figure, warning or
// hint can give it away.
namespace gputally::server {

using PodTest = std::function<bool(const records::Pod& pod, Instant time)>;

// Only the usage of the pods that pass, and so none of the platform's.
std::unique_ptr<queries::UsageSource> narrowed(std::unique_ptr<queries::UsageSource> source,
                                               PodTest passes);

// For what was read from such a source: that no pod has a label says nothing of the fleet.
void forget_missing_labels(billing::Scope& scope);

PodTest pods_of(const Viewer& viewer, const billing::Tariff& tariff);

void narrow(billing::Tariff& tariff, const Viewer& viewer);
void narrow(chargeback::Account& account, const Viewer& viewer);

// A glob that matches only that name.
std::string literal_glob(std::string_view name);
// The teams to filter by: those asked for, or else the viewer's own. Empty for all.
std::vector<std::string> team_filter(const Viewer& viewer, const std::vector<std::string>& asked);

}  // namespace gputally::server
