#pragma once

#include <cstdint>
#include <string>

#include "account/outcomes/report.h"
#include "app/queries/view.h"

// The report of `outcomes` in each format.
namespace gputally::outcome_report {

// The rows of the first table, and of the CSV. JSON and HTML have them all.
enum class By : std::uint8_t { workflow, model, team, day, step };

// Warnings are in JSON and HTML only: with the others, they go to standard error.
std::string view(const outcomes::Report& report, By by, queries::Format format,
                 const queries::ViewOptions& options);

std::string report_text(const outcomes::Report& report, By by, const queries::ViewOptions& options);
std::string report_json(const outcomes::Report& report, const queries::ViewOptions& options);
std::string report_csv(const outcomes::Report& report, By by, const queries::ViewOptions& options);
std::string report_page(const outcomes::Report& report, const queries::ViewOptions& options);

}  // namespace gputally::outcome_report
