#pragma once

#include <string>
#include <vector>

#include "account/chargeback/statement.h"
#include "app/month_end/selection.h"

// A team's statement, as a page and as CSV. Warnings are left off, since they name other teams.
namespace gputally::month_end {

std::string statement_page(const chargeback::Statement& statement,
                           const chargeback::Account& account);
// One row for each line and none for the total, so that the sum of a column is right.
std::string statement_csv(const chargeback::Statement& statement,
                          const chargeback::Account& account);

struct StatementFile {
  std::string name;  // Safe in any folder, whatever the team is called.
  std::string text;
};

// Both files of each team that the selection admits. The platform's are "_platform".
std::vector<StatementFile> statement_files(const chargeback::Account& account,
                                           const Selection& selection);

}  // namespace gputally::month_end
