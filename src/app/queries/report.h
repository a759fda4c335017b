#pragma once

#include "account/billing/bill_builder.h"
#include "account/billing/explanation_builder.h"
#include "app/queries/usage_source.h"

// From a request to its result.
namespace gputally::queries {

Result<billing::Bill> report(const UsageSource& source, billing::BillRequest request,
                             billing::Tariff tariff, const Listeners& listeners);

Result<billing::Explanation> explain(const UsageSource& source, billing::ExplainRequest request,
                                     billing::Tariff tariff, const Listeners& listeners);

// For a window in which the source has no sample at all: that is no bill of zero.
Error nothing_in(const UsageSource& source, Interval window);

}  // namespace gputally::queries
