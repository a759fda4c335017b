#include "app/month_end/closed.h"

#include <fmt/core.h>

#include <algorithm>

#include "account/chargeback/codec.h"
#include "account/chargeback/stretches.h"
#include "account/ledger/closed_months.h"
#include "account/ledger/schema.h"
#include "base/core/spelling.h"
#include "base/core/text.h"

namespace gputally::month_end {
namespace {

std::string unreadable(const std::string& month) {
  return fmt::format("the closed month {} cannot be read", month);
}

}  // namespace

Result<std::string> month_named(const std::string& typed) {
  const Calendar calendar;
  return chargeback::month_name(TRY(calendar.parse_month(printable(typed))).start, calendar);
}

Result<chargeback::Account> closed_account(sql::Database& ledger, const std::string& month) {
  const std::vector<std::string> closed = TRY(ledger::closed_months(ledger));
  if (std::ranges::count(closed, month) == 0) {
    const std::vector<std::string> newest_first(closed.rbegin(), closed.rend());
    return bad_input(
        fmt::format("{}: {} is not closed", ledger.path(), month),
        fmt::format("{}Close it with `gputally ledger close {}`, or use --month.",
                    closed.empty() ? "" : "These are: " + list_names(newest_first, 12) + ". ",
                    month));
  }
  auto account = chargeback::decode_account(TRY(ledger::closed_account(ledger, month)));
  if (!account) return ledger::damaged(ledger, unreadable(month));
  return *std::move(account);
}

Result<billing::Explanation> closed_explanation(sql::Database& ledger,
                                                const chargeback::Account& account,
                                                const std::string& name_space,
                                                const std::string& pod) {
  const std::string& month = account.closure->month;
  auto stretches = chargeback::decode_stretches(TRY(ledger::closed_stretches(ledger, month)));
  if (!stretches) return ledger::damaged(ledger, unreadable(month));
  return explanation_of(account, *std::move(stretches), name_space, pod);
}

Result<std::vector<std::string>> damaged_months(sql::Database& ledger) {
  std::vector<std::string> faults;
  for (const std::string& month : TRY(ledger::closed_months(ledger))) {
    const bool whole = chargeback::decode_account(TRY(ledger::closed_account(ledger, month))) &&
                       chargeback::decode_stretches(TRY(ledger::closed_stretches(ledger, month)));
    if (!whole) faults.push_back(unreadable(month));
  }
  return faults;
}

}  // namespace gputally::month_end
