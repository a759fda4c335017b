#pragma once

#include "account/billing/bill_builder.h"
#include "app/queries/usage_source.h"
#include "base/core/mask.h"
#include "optimise/waste/analyst.h"

namespace gputally::queries {

// Refuses a snapshot. Where nothing covers the window, the report's scope says so.
Result<waste::Report> waste(const UsageSource& source, waste::Request request,
                            const billing::Tariff& tariff, const Listeners& listeners);

// The models, for a source whose names are masked. One that cannot be matched goes to `warnings`.
std::vector<config::Model> masked_models(const std::vector<config::Model>& models, const Mask& mask,
                                         std::vector<std::string>& warnings);

// Whether a bill's warning is about who pays, which says nothing of how the cards are used.
bool is_about_billing(const std::string& warning);

struct BillAndWaste {
  billing::Bill bill;   // With the warnings of both.
  waste::Report waste;  // With only its own.
};

// Both from one read. `bill` must have no filter, and the same window and basis.
Result<BillAndWaste> report_with_waste(const UsageSource& source, billing::BillRequest bill,
                                       waste::Request request, const billing::Tariff& tariff,
                                       const Listeners& listeners);

}  // namespace gputally::queries
