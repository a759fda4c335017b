#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/queries/figures_words.h"
#include "base/render/table.h"
#include "optimise/loadtest/report.h"

// What the formats share. Private to this folder.
namespace gputally::loadtest_views {

// With about three digits: "0.25", "38.4", "1,250".
std::string rate_words(std::optional<double> rate);
// "7.5 ms", "200 ms" or "3.18 s".
std::string time_words(std::optional<double> seconds);
// "pass", or what was missed.
std::string result_words(const loadtest::Verdict& verdict);
// What was tested, and with what.
std::string subject_words(const loadtest::Report& report);
std::string workload_words(const loadtest::Report& report);

std::vector<queries::Fact> facts_of(const loadtest::Report& report);

// The indices of the stages, by rising load.
std::vector<std::size_t> by_load(const loadtest::Report& report);
// The same without short stages among full ones, whose queues had less time to build.
std::vector<std::size_t> on_curve(const loadtest::Report& report);
render::Table stage_table(const loadtest::Report& report);

// The timings to draw: those of the objectives, or else the first token's. A limit of 0 is none.
loadtest::Objectives curves_of(const loadtest::Report& report);

std::string report_json(const loadtest::Report& report);
std::string report_page(const loadtest::Report& report);

}  // namespace gputally::loadtest_views
