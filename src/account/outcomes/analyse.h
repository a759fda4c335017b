#pragma once

#include "account/billing/tariff.h"
#include "account/outcomes/report.h"
#include "account/token_prices/price_book.h"

namespace gputally::outcomes {

// Joins what happened to what it cost. `tariff` gives the calendar, the currency and the teams.
Result<Report> analyse(const traces::Activity& activity, const token_prices::PriceBook& book,
                       const Infrastructure& infrastructure, const billing::Tariff& tariff,
                       const Request& request);

}  // namespace gputally::outcomes
