#pragma once

#include <string>
#include <vector>

#include "app/month_end/selection.h"
#include "app/queries/figures_words.h"
#include "base/render/table.h"

// What is said to people about an account, the same in a terminal and on a page.
namespace gputally::month_end {

struct Section {
  std::string title;
  std::string lede;
  render::Table table;  // It may have no rows.
};

// That the month is closed, and in spite of what; nothing for an open one.
std::vector<queries::Notice> notices_of(const chargeback::Account& account);

// The bill's table with direct and spread costs, reconciliation and the sums of adjustments.
render::Table lines_table(const Shown& shown);

// The invoice, what matched nothing, adjustments and budgets, of those that there are.
std::vector<Section> sections_of(const Shown& shown);
Section budget_section(const Shown& shown);
render::Markup sections_html(const std::vector<Section>& sections);

// As in "free" or "reconciliation h100".
std::string platform_line_name(const chargeback::Entry& entry);
// "within", "over", "heading over" or "unknown".
std::string status_of(const chargeback::BudgetState& budget);

}  // namespace gputally::month_end
