#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/job_file/cells.h"
#include "optimise/planning/planning.h"

namespace gputally::plan {

struct JobOptions {
  Calendar calendar;
  Instant now;  // When a job without a ready time is ready.
  // Any time on the day that "12:00" lies in. Without it: the first date in the file, else today.
  std::optional<Instant> day;
  Margin margin;
};

struct JobFile {
  std::vector<planning::Job> jobs;    // At least one.
  std::vector<std::string> notes;     // What had to be assumed.
  Instant day;                        // The one that times of day were put on.
  std::vector<std::string> warnings;  // What may not have been read as it was meant.
};

// A table or YAML, told apart by what it holds. "-" is standard input.
Result<JobFile> read_job_file(const std::string& path, const JobOptions& options);

// The same for text in memory. `place` names it in errors.
Result<JobFile> read_jobs(std::string_view text, const std::string& place,
                          const JobOptions& options);

}  // namespace gputally::plan
