#pragma once

#include "account/chargeback/account.h"
#include "app/cli/report_flags.h"
#include "app/server/asking.h"

// The commands' results, in any of their formats.
namespace gputally::server {

Result<Document> report(const Asking& asking);
Result<Document> explain(const Asking& asking);
Result<Document> waste_report(const Asking& asking);
Result<Document> outcomes_report(const Asking& asking);
// The same, of the last 7 days and with models side by side, unless the query says otherwise.
Result<Document> outcomes_page(const Asking& asking);
Result<Document> capacity_memo(const Asking& asking);

struct BillFlags {
  cli::PricingFlags pricing;
  cli::ReportFlags report;
};

// Its teams are never more than the viewer's.
Result<BillFlags> bill_flags(const Asking& asking);
// Refuses a window without any sample.
Result<billing::Bill> read_bill(const Asking& asking, const cli::Usage& usage,
                                billing::BillRequest request);
// With only what the viewer may see.
Result<chargeback::Account> closed_account(const Asking& asking, const std::string& month);

}  // namespace gputally::server
