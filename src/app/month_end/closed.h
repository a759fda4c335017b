#pragma once

#include <string>
#include <vector>

#include "account/chargeback/account.h"
#include "io/sql/database.h"

// Reads closed months back.
namespace gputally::month_end {

// "2026-10" for that or "October 2026".
Result<std::string> month_named(const std::string& typed);

// A month that is not closed is bad input, and the error lists those that are.
Result<chargeback::Account> closed_account(sql::Database& ledger, const std::string& month);

Result<billing::Explanation> closed_explanation(sql::Database& ledger,
                                                const chargeback::Account& account,
                                                const std::string& name_space,
                                                const std::string& pod);

// Says which closed months cannot be read.
Result<std::vector<std::string>> damaged_months(sql::Database& ledger);

}  // namespace gputally::month_end
