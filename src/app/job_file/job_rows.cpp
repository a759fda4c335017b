#include "app/job_file/job_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/config/fields.h"
#include "base/core/text.h"
#include "base/tables/header.h"
#include "base/tables/table.h"
#include "optimise/planning/planning.h"

namespace gputally::plan {
namespace {

using config::Value;

enum Field : std::uint8_t {
  kName,
  kGpus,
  kReady,
  kRuntime,
  kDeadline,
  kInterruptible,
  kModel,
  kAfter
};

const tables::Layout& job_layout() {
  static const tables::Layout layout{
      .columns = {
          {{"name", "job", "job_name"}, true},
          {{"gpus", "gpu", "num_gpus", "num_gpu", "gpu_count", "cards"}, true},
          {{"ready", "ready_at", "ready_time", "release", "earliest_start", "not_before"}, true},
          {{"runtime", "duration"}, true},
          {{"deadline", "due", "due_by"}, true},
          {{"interruptible", "interruptable", "preemptible", "preemptable", "may_interrupt",
            "can_interrupt", "may_be_interrupted"}},
          {{"model", "gpu_model", "gpu_type"}},
          {{"after", "depends_on", "depends", "follows", "must_follow", "dependencies",
            "dependency", "predecessors"}}}};
  return layout;
}

// In the order of Field.
constexpr std::array kTexts = {&JobRow::name,    &JobRow::gpus,     &JobRow::ready,
                               &JobRow::runtime, &JobRow::deadline, &JobRow::interruptible,
                               &JobRow::model};

Result<void> add(std::vector<JobRow>& rows, JobRow row) {
  if (rows.size() == planning::kMostJobs) {
    return bad_input(fmt::format("{}: there are more than {} jobs", row.place, planning::kMostJobs),
                     "Plan a shorter stretch of time.");
  }
  rows.push_back(std::move(row));
  return {};
}

// A bare number takes its unit from the header, as in "runtime (min)".
Result<std::string> runtime_of(const tables::Row& row) {
  const std::string_view cell = row.text(kRuntime);
  if (cell.empty() || cell.find_first_not_of("0123456789.,") != std::string_view::npos) {
    return std::string(cell);
  }
  const tables::Quantity read = TRY(row.quantity(kRuntime));
  return read.unit.empty() ? std::string(cell) : fmt::format("{:f}{}", read.value, read.unit);
}

Result<std::vector<JobRow>> table_rows(std::string_view text, const std::string& place) {
  const auto bytes = [&](std::span<char> buffer) -> Result<std::size_t> {
    const std::size_t count = text.copy(buffer.data(), buffer.size());
    text.remove_prefix(count);
    return count;
  };
  std::vector<JobRow> rows;
  const auto sink = [&](const tables::Row& cells) -> Result<void> {
    JobRow row{.place = fmt::format("{}:{}", place, cells.line())};
    for (std::size_t field = 0; field < kTexts.size(); ++field) {
      row.*kTexts[field] = cells.text(field);
    }
    const bool is_comment = row.name.starts_with('#') && row.deadline.empty();
    if (is_comment) return {};
    row.runtime = TRY(runtime_of(cells));
    if (!cells.text(kAfter).empty()) row.after.emplace_back(cells.text(kAfter));
    return add(rows, std::move(row));
  };
  TRY(tables::read_table(bytes, place, job_layout(), sink));
  return rows;
}

// The same job with each alias of a key replaced by the key.
Value with_own_keys(Value job) {
  for (Value& value : job.items) {
    for (const tables::Column& column : job_layout().columns) {
      const auto is_key = [&](const std::string& name) {
        return config::same_key(name, value.key);
      };
      if (value.key == column.names.front()) break;
      if (std::ranges::any_of(column.names, is_key)) value.key = column.names.front();
    }
  }
  return job;
}

Result<JobRow> yaml_row(const Value& written) {
  std::vector<std::string> keys;
  for (const tables::Column& column : job_layout().columns) {
    keys.push_back(column.names.front());
  }
  const Value job = with_own_keys(written);
  const config::Fields fields = TRY(config::Fields::read(job, "a job", keys));
  const auto given = [&](std::size_t field) {
    const Value* value = fields.find(keys[field]);
    return value != nullptr && (!value->text.empty() || !value->items.empty()) ? value : nullptr;
  };
  // In a map of jobs, the key is the name.
  JobRow row{.place = job.place(), .name = job.key};
  for (std::size_t field = 0; field < kTexts.size(); ++field) {
    if (const Value* value = given(field)) row.*kTexts[field] = TRY(config::read_text(*value));
  }
  if (const Value* value = given(kAfter)) row.after = TRY(config::read_texts(*value));
  return row;
}

Result<std::vector<JobRow>> yaml_rows(std::string_view text, const std::string& place) {
  const config::Limits limits{.bytes = std::size_t{16} << 20U,
                              .values = 500'000,
                              .kind = "a job file",
                              .hint = "Save so many jobs as CSV."};
  const Value document = TRY(config::read_document(text, place, limits));
  const Value* jobs = &document;
  const auto is_jobs = [](const Value& value) { return config::same_key(value.key, "jobs"); };
  if (std::ranges::any_of(document.items, is_jobs)) {
    jobs = TRY(config::Fields::read(document, "a job file", {"jobs"})).find("jobs");
  }
  std::vector<JobRow> rows;
  for (const Value& job : jobs->items) {
    TRY(add(rows, TRY(yaml_row(job))));
  }
  return rows;
}

bool is_yaml(std::string_view text, const std::string& place) {
  const std::string name = lower_case(place);
  if (name.ends_with(".yaml") || name.ends_with(".yml") || name.ends_with(".json")) return true;
  const std::string_view start = text.substr(0, std::size_t{1} << 16U);
  if (name.ends_with(".csv") || tables::has_header(start, job_layout())) return false;
  return lower_case(start).contains("runtime:") || start.contains("\"runtime\":") ||
         lower_case(start).contains("jobs:");
}

}  // namespace

Result<std::vector<JobRow>> read_job_rows(std::string_view text, const std::string& place) {
  return is_yaml(text, place) ? yaml_rows(text, place) : table_rows(text, place);
}

std::vector<std::string> unread_columns(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const tables::HeaderMatcher headers(job_layout());
  std::vector<std::string_view> lines = split(text.substr(0, std::size_t{1} << 16U), "\r\n");
  lines.resize(std::min(lines.size(), tables::kMaxLinesAboveHeader + 1));
  for (const std::string_view line : lines) {
    const tables::HeaderMatch found = headers.best_of(line);
    if (!found.whole) continue;
    tables::Cells cells = tables::cells_of(line, found.header.delimiter);
    for (const std::optional<std::size_t> place : found.header.places) {
      if (place) cells[*place].clear();
    }
    std::erase_if(cells, [](const std::string& cell) { return trimmed(cell).empty(); });
    return cells;
  }
  return {};
}

}  // namespace gputally::plan
