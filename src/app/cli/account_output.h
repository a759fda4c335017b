#pragma once

#include "app/cli/report_flags.h"
#include "app/month_end/charge.h"
#include "base/render/markup.h"
#include "io/sql/database.h"

// The side of `report` that goes beyond a computed bill.
namespace gputally::cli {

// Whether the flags or the config's budgets call for an account in place of a plain bill.
bool needs_account(const ReportFlags& flags, const Usage& usage);
Result<Exit> print_open_account(const ReportFlags& flags, const Usage& usage);

// Prints the account, writes any statements, and applies --fail-on.
Result<Exit> print_account(const ReportFlags& flags, const chargeback::Account& account,
                           const month_end::Selection& selection, const render::Markup& waste = {});

struct ClosedMonth {
  sql::Database ledger;
  chargeback::Account account;
};

// For --closed. It reads no config, and says so if there are prices or rules to ignore.
Result<ClosedMonth> open_closed(const std::string& month, const SourceFlags& source,
                                const PricingFlags& pricing);

}  // namespace gputally::cli
