#pragma once

#include <span>
#include <string>

#include "account/outcomes/report.h"
#include "app/outcome_report/views.h"
#include "base/render/table.h"

// The tables that a terminal and a page share.
namespace gputally::outcome_report {

// Not for By::step.
const std::vector<outcomes::Row>& rows_of(const outcomes::Report& report, By by);
std::string name_of(By by);

// With idle, unjoined and total cost under the rows.
render::Table outcome_table(const outcomes::Report& report, By by);
// Of one workflow.
render::Table step_table(std::span<const outcomes::StepRow> steps);
render::Table price_table(const outcomes::Report& report);
render::Table server_table(const outcomes::Report& report);
render::Table variant_table(const outcomes::Report& report);
render::Table repricing_table(const outcomes::Report& report);
render::Table call_table(const outcomes::Report& report);

std::span<const outcomes::StepRow> steps_of(const outcomes::Report& report,
                                            const std::string& workflow);

}  // namespace gputally::outcome_report
