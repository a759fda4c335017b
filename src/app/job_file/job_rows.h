#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/core/error.h"

// The jobs of a table or a YAML file, before anything in them is understood.
namespace gputally::plan {

struct JobRow {
  std::string place;
  std::string name;
  std::string gpus;
  std::string ready;
  std::string runtime;
  std::string deadline;
  std::string interruptible;
  std::string model;
  std::vector<std::string> after;  // Each may still hold several names.
};

Result<std::vector<JobRow>> read_job_rows(std::string_view text, const std::string& place);

// A table's columns that mean nothing here. YAML has none, as it refuses an unknown key.
std::vector<std::string> unread_columns(std::string_view text);

}  // namespace gputally::plan
