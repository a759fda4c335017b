#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "account/audit/audit.h"
#include "app/queries/usage_source.h"
#include "app/queries/view.h"
#include "io/kube/client.h"

// What an audit reads, and how it is shown.
namespace gputally::queries {

// Saved output of kubectl, gzipped or not. "-" is standard input.
Result<audit::Inventory> read_inventory(const std::vector<std::string>& files);
Result<audit::Inventory> read_inventory(const kube::Client& cluster);

Result<audit::Toolkit> read_toolkit_file(const std::string& path);

Result<audit::Activity> read_activity(const UsageSource& source, Interval window,
                                      const Listeners& listeners);

// Calls `look` once the cluster is read, then after changes and at least once a minute, until it
// returns false. Changes wait while it runs.
Result<void> watch_inventory(const kube::Client& cluster,
                             const std::function<Result<bool>(const audit::Inventory&)>& look,
                             const std::function<void(const std::string&)>& warn);

// CSV has the findings alone. With `one_line`, so that reports can follow one another, JSON is not
// indented.
std::string view(const audit::Report& report, Format format, const ViewOptions& options,
                 bool one_line = false);

// A paragraph for each finding that has appeared, gone or changed its status. Empty if none has.
std::string view_changes(const audit::Report& before, const audit::Report& after, Instant now);

}  // namespace gputally::queries
