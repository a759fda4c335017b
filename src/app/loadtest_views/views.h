#pragma once

#include <string>

#include "app/queries/view.h"
#include "optimise/loadtest/report.h"

namespace gputally::loadtest_views {

// The warnings are in JSON and HTML only.
std::string view(const loadtest::Report& report, queries::Format format);

// One line on a stage that has just ended.
std::string progress_line(const loadtest::Stage& stage, const loadtest::Objectives& objectives);

}  // namespace gputally::loadtest_views
