#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/queries/usage_source.h"
#include "app/queries/view.h"
#include "optimise/capacity/load_tests.h"
#include "optimise/capacity/memo.h"
#include "optimise/planning/planning.h"
#include "optimise/waste/analyst.h"

// The capacity memo, from its request to its text.
namespace gputally::memo {

struct Request {
  waste::Request usage;
  capacity::Settings settings;
  std::vector<capacity::LoadTest> load_tests;
  std::vector<planning::Job> jobs;  // All the batch work to come, or none if it is not known.
  std::optional<capacity::Purchase> purchase;
};

// Reads "32:H100", "32xH100", "H100=32" or "32".
Result<capacity::Purchase> parse_purchase(std::string_view text);

// Reads the JSON of `gputally loadtest`, named as "FILE" or "NAMESPACE/NAME=FILE".
Result<capacity::LoadTest> read_load_test(const std::string& argument);

// Refuses a snapshot, and a window that nothing covers.
Result<capacity::Memo> write_memo(const queries::UsageSource& source, Request request,
                                  const billing::Tariff& tariff,
                                  const queries::Listeners& listeners);

// There is no CSV: Format::csv gives the table.
std::string view(const capacity::Memo& memo, queries::Format format,
                 const queries::ViewOptions& options);

}  // namespace gputally::memo
