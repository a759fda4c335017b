#pragma once

#include "app/month_end/close.h"
#include "io/sql/database.h"

namespace gputally::month_end {

// Today's usage, prices, rules and invoices.
struct Today {
  const queries::UsageSource& source;
  const CloseRequest& request;
  const chargeback::InvoiceFile& invoices;
  const billing::Tariff& tariff;
  const queries::Listeners& listeners;
};

// Works out each earlier closed month again, by the method that it was closed with, and adds to
// the month being closed whatever differs from what has been charged for it.
Result<void> add_adjustments(chargeback::Account& closing, sql::Database& ledger,
                             const Today& today);

}  // namespace gputally::month_end
