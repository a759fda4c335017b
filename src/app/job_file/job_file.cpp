#include "app/job_file/job_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <system_error>

#include "app/job_file/job_rows.h"
#include "base/config/document.h"
#include "base/core/spelling.h"
#include "base/core/text.h"

namespace gputally::plan {
namespace {

using config::quote;
using planning::Job;
using Kind = TypedTime::Kind;

constexpr std::size_t kMostBytes = std::size_t{16} << 20U;
constexpr std::size_t kLongestName = 500;

std::string shown(Instant time, const Calendar& calendar) {
  return calendar.format(time, floor_to(time, kMinute) == time ? "%F %R" : "%F %T");
}

template <class T>
Result<T> in_cell(const JobRow& row, std::string_view field, Result<T> read) {
  if (read) return read;
  return std::unexpected(
      read.error().at(fmt::format("{}: {} of {}", row.place, field, quote(row.name))));
}

Result<bool> parse_switch(std::string_view text) {
  const std::string word = lower_case(text);
  for (const std::string_view yes : {"yes", "y", "true", "1", "x"}) {
    if (word == yes) return true;
  }
  for (const std::string_view no : {"", "no", "n", "false", "0", "-"}) {
    if (word == no) return false;
  }
  return bad_input(quote(text) + " is neither yes nor no", "Write yes, or leave it empty.");
}

Result<void> check_filled(const JobRow& row) {
  if (row.name.empty() || row.name.size() > kLongestName) {
    return bad_input(row.place + (row.name.empty() ? ": the job has no name"
                                                   : ": the name is over 500 bytes long"),
                     "Give each job a short name of its own.");
  }
  for (const auto& [field, text] :
       {std::pair{"gpus", &row.gpus}, std::pair{"runtime", &row.runtime},
        std::pair{"deadline", &row.deadline}}) {
    if (!text->empty()) continue;
    return bad_input(
        fmt::format("{}: {} has no {}", row.place, quote(row.name), field),
        "Every job needs gpus, a runtime and a deadline. Remove a row that is no job.");
  }
  return {};
}

// A job whose times may still lack their day.
struct Draft {
  Job job;
  TypedTime ready;
  TypedTime deadline;
};

Result<Draft> draft_of(const JobRow& row, const JobOptions& options) {
  TRY(check_filled(row));
  const auto time = [&](std::string_view field, std::string_view text) {
    return in_cell(row, field, parse_typed_time(text, options.calendar, options.now));
  };
  const bool any_model = equal_ignoring_case(row.model, "any") || row.model == "-";
  Draft draft{.job = {.name = row.name, .model = any_model ? "" : row.model, .place = row.place}};
  Job& job = draft.job;
  job.gpus = TRY(in_cell(row, "gpus", parse_gpus(row.gpus, 1, planning::kMostGpusOfJob)));
  draft.ready = TRY(time("ready", row.ready.empty() ? "+0" : row.ready));
  job.runtime = options.margin.added_to(TRY(in_cell(row, "runtime", parse_runtime(row.runtime))));
  draft.deadline = TRY(time("deadline", row.deadline));
  job.interruptible = TRY(in_cell(row, "interruptible", parse_switch(row.interruptible)));
  return draft;
}

Instant day_of_file(const std::vector<Draft>& drafts, const JobOptions& options) {
  if (options.day) return *options.day;
  for (const auto member : {&Draft::ready, &Draft::deadline}) {
    std::optional<Instant> first;
    for (const Draft& draft : drafts) {
      const TypedTime& time = draft.*member;
      if (time.kind == Kind::dated) first = std::min(time.instant, first.value_or(time.instant));
    }
    if (first) return *first;
  }
  return options.now;
}

Result<Job> with_times(Draft draft, Instant day, const JobOptions& options) {
  const Calendar& calendar = options.calendar;
  Job& job = draft.job;
  job.ready = draft.ready.resolved(draft.ready.kind == Kind::clock ? day : options.now, calendar);
  job.deadline = draft.deadline.resolved(job.ready, calendar);
  if (job.deadline >= job.ready) return std::move(job);
  return bad_input(
      fmt::format("{}: the deadline of {}, {}, is before its ready time, {}", job.place,
                  quote(job.name), shown(job.deadline, calendar), shown(job.ready, calendar)),
      draft.deadline.kind == Kind::clock && draft.deadline.weekday == 0
          ? fmt::format("If it means the next day, write {}+1 or give the date.",
                        calendar.format(job.deadline, "%H:%M"))
          : "Check both, and whether the two columns are swapped.");
}

// Finds jobs by name, and else by name in any letter case.
class Names {
 public:
  Result<void> add(const Job& job) {
    const auto [first, is_new] = exact_.emplace(job.name, places_.size());
    if (!is_new) {
      return bad_input(fmt::format("{}: {} is a duplicate: the name is already used at {}",
                                   job.place, quote(job.name), places_[first->second]),
                       "Give each job a name of its own.");
    }
    loose_.emplace(lower_case(job.name), places_.size());
    places_.push_back(job.place);
    return {};
  }

  // A name may hold any separator, so the text is only split where it is no name.
  Result<void> resolve(std::string_view text, const JobRow& row, std::vector<std::size_t>& jobs,
                       std::string_view separators = ",;|\n") const {
    text = trimmed(text);
    if (const std::optional<std::size_t> job = find(text)) {
      jobs.push_back(*job);
      return {};
    }
    if (text.empty() || text == "-") return {};
    if (separators.empty()) return refuse(text, row);
    for (const std::string_view part : split(text, separators)) {
      TRY(resolve(part, row, jobs, separators == " " ? "" : " "));
    }
    return {};
  }

 private:
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const {
    if (const auto found = exact_.find(name); found != exact_.end()) return found->second;
    const std::string lowered = lower_case(name);
    if (loose_.count(lowered) == 1) return loose_.find(lowered)->second;
    return std::nullopt;
  }

  [[nodiscard]] std::unexpected<Error> refuse(std::string_view name, const JobRow& row) const {
    std::vector<std::string> names;
    names.reserve(exact_.size());
    for (const auto& [known, job] : exact_) {
      names.push_back(known);
    }
    const std::optional<std::string> nearest = nearest_name(name.substr(0, kLongestName), names);
    return bad_input(fmt::format("{}: {} comes after {}, and no job has that name", row.place,
                                 quote(row.name), quote(name)),
                     nearest ? fmt::format("Did you mean {}?", quote(*nearest))
                             : "Add that job, or leave it out if it has already ended.");
  }

  std::map<std::string, std::size_t, std::less<>> exact_;
  std::multimap<std::string, std::size_t> loose_;
  std::vector<std::string> places_;
};

Result<void> link(std::vector<Job>& jobs, const std::vector<JobRow>& rows) {
  Names names;
  for (const Job& job : jobs) {
    TRY(names.add(job));
  }
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    std::vector<std::size_t>& after = jobs[index].after;
    for (const std::string& text : rows[index].after) {
      TRY(names.resolve(text, rows[index], after));
    }
    std::ranges::sort(after);
    after.erase(std::ranges::unique(after).begin(), after.end());
  }
  return {};
}

std::vector<std::string> notes_on(const std::vector<Draft>& drafts, Instant day,
                                  const JobOptions& options) {
  const auto any_ready = [&](Kind kind) {
    return std::ranges::any_of(drafts, [&](const Draft& one) { return one.ready.kind == kind; });
  };
  std::vector<std::string> notes;
  if (any_ready(Kind::clock) && !options.day) {
    notes.push_back(fmt::format("Times without a date count from {} in {}.",
                                options.calendar.format(day, "%Y-%m-%d"),
                                options.calendar.zone_name()));
  }
  if (any_ready(Kind::relative)) {
    notes.push_back(fmt::format("Ready times that are empty or a length count from {}.",
                                shown(options.now, options.calendar)));
  }
  return notes;
}

std::vector<std::string> warnings_on(std::string_view text, const std::vector<JobRow>& rows,
                                     const std::vector<Job>& jobs, const Calendar& calendar) {
  std::vector<std::string> warnings;
  // A misspelt "after" would otherwise give a plan that breaks the order.
  if (std::vector<std::string> unread = unread_columns(text); !unread.empty()) {
    std::ranges::transform(unread, unread.begin(), quote);
    warnings.push_back(fmt::format(
        "The jobs are read without {}. The optional columns are interruptible, model and after.",
        list_names(unread)));
  }
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const std::string& written = rows[index].deadline;
    const bool is_date =
        !written.contains(':') && !parse_number(written) && calendar.parse_time(written);
    if (!is_date) continue;
    warnings.push_back(fmt::format(
        "{}: a deadline that is only a date means the start of that day. For its end, write {}.",
        rows[index].place, calendar.format(jobs[index].deadline, "%F 24:00")));
    break;
  }
  return warnings;
}

}  // namespace

Result<JobFile> read_jobs(std::string_view text, const std::string& place,
                          const JobOptions& options) {
  const std::vector<JobRow> rows = TRY(read_job_rows(text, place));
  if (rows.empty()) {
    return bad_input(place + ": there are no jobs in it",
                     "Give each job a name, gpus, ready, runtime and deadline.");
  }
  std::vector<Draft> drafts;
  drafts.reserve(rows.size());
  for (const JobRow& row : rows) {
    drafts.push_back(TRY(draft_of(row, options)));
  }
  JobFile file{.day = day_of_file(drafts, options)};
  file.notes = notes_on(drafts, file.day, options);
  for (Draft& draft : drafts) {
    file.jobs.push_back(TRY(with_times(std::move(draft), file.day, options)));
  }
  TRY(link(file.jobs, rows));
  file.warnings = warnings_on(text, rows, file.jobs, options.calendar);
  return file;
}

Result<JobFile> read_job_file(const std::string& path, const JobOptions& options) {
  const std::string place = path == "-" ? "standard input" : printable(path);
  std::ifstream file(path == "-" ? "/dev/stdin" : path, std::ios::binary);
  std::string text;
  for (std::string part(std::size_t{1} << 16U, '\0'); file && text.size() <= kMostBytes;) {
    file.read(part.data(), std::ssize(part));
    text.append(part, 0, static_cast<std::size_t>(file.gcount()));
  }
  if (text.size() > kMostBytes) {
    return bad_input(place + ": larger than 16 MiB, the most that a job file may be",
                     "Check that this is the right file.");
  }
  if (!file.eof()) {
    return bad_input(place + ": cannot be read: " + std::generic_category().message(errno),
                     "Check the path and its permissions.");
  }
  return read_jobs(text, place, options);
}

}  // namespace gputally::plan
