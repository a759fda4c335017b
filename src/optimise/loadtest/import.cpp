#include "optimise/loadtest/import.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <ranges>

#include "base/core/spelling.h"
#include "base/core/text.h"
#include "optimise/loadtest/import_formats.h"
#include "optimise/loadtest/judge.h"

namespace gputally::loadtest {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostMib = 1024;
constexpr const char* kWhatToGive =
    "Give inference-perf's folder of stage_N_lifecycle_metrics.json, guidellm's benchmarks.json, "
    "or what `vllm bench serve --save-result` wrote.";

Result<std::vector<std::string>> files_in(const std::string& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return std::vector{path};
  std::vector<std::string> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
    const std::string name = lower_case(entry.path().filename().string());
    const bool is_json =
        name.ends_with(".json") || name.ends_with(".jsonl") || name.ends_with(".json.gz");
    // inference-perf's files for the whole run, and for each request, are no stages.
    const bool pooled = name.ends_with("_metrics.json") && !name.contains("stage_");
    if (is_json && !pooled && !name.starts_with('.')) files.push_back(entry.path().string());
  }
  if (error) return bad_input(fmt::format("{}: {}", path, error.message()), kWhatToGive);
  std::ranges::sort(files);
  return files;
}

// Folders inside are separate tests as a rule, so they are named and not mixed.
std::string what_to_give(const std::string& path) {
  std::vector<std::string> folders;
  std::error_code no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, no_folder)) {
    if (entry.is_directory(no_folder)) folders.push_back(entry.path().filename().string());
  }
  if (folders.empty()) return kWhatToGive;
  std::ranges::sort(folders);
  return fmt::format("Give the folder of one test. This one holds {}.", list_names(folders));
}

// One document, a list of them, or one on each line.
Result<std::vector<Document>> documents_in(const std::string& file) {
  const std::string text = TRY(read_whole_file(file, kMostMib));
  if (const auto whole = parse_results(text)) {
    return whole->is_list() ? whole->items() : std::vector{*whole};
  }
  std::vector<Document> documents;
  std::size_t number = 0;
  for (const auto part : std::views::split(text, '\n')) {
    ++number;
    const std::string_view line = trimmed({part.begin(), part.end()});
    if (line.empty()) continue;
    const std::optional<Document> document = parse_results(line);
    if (!document) {
      const std::string place = documents.empty() ? file : fmt::format("{}:{}", file, number);
      return bad_input(place + ": is not JSON, or is cut short", kWhatToGive);
    }
    documents.push_back(*document);
  }
  if (documents.empty()) return bad_input(file + ": is empty", kWhatToGive);
  return documents;
}

Result<void> add_file(const std::string& file, const Objectives& objectives, Run& run) {
  for (const Document& document : TRY(documents_in(file))) {
    Result<std::optional<Run>> read = read_results(document, objectives);
    if (!read) return std::unexpected(read.error().at(file));
    if (!*read) continue;
    Run& part = **read;
    if (!run.model.empty() && !part.model.empty() && part.model != run.model) {
      return bad_input(
          fmt::format("{}: tests {}, and earlier results test {}", file, part.model, run.model),
          "Import the results of one model at a time.");
    }
    if (run.model.empty()) run.model = part.model;
    if (!run.tool.contains(part.tool)) run.tool += (run.tool.empty() ? "" : ", ") + part.tool;
    for (Stage& stage : part.stages) {
      stage.source = file;
      run.stages.push_back(std::move(stage));
    }
  }
  return {};
}

// Otherwise the answer would read as a server that fails, when it is the files that are silent.
Result<void> check_answerable(const Run& run, const Objective& objective) {
  bool any_replies = false;
  for (const Stage& stage : run.stages) {
    if (judge(stage, {objective}).checks.front().met) return {};
    any_replies = any_replies || stage.timings[Metric::ttft].at(50);
  }
  if (!any_replies && is_timing(objective.metric)) return {};
  const bool could_tell = is_timing(objective.metric) && objective.metric != Metric::ttfc;
  return bad_input(
      fmt::format("--slo {}: these results do not hold {}", objective.text, objective.name()),
      could_tell ? "Choose a percentile that they hold, such as p99, or have vLLM save more with "
                   "--metric-percentiles, --percentile-metrics or --save-detailed."
                 : "Leave it out, or measure it with `gputally loadtest URL`.");
}

}  // namespace

Result<Run> import_run(const std::vector<std::string>& paths, const Objectives& objectives) {
  Run run;
  for (const std::string& path : paths) {
    const std::size_t before = run.stages.size();
    for (const std::string& file : TRY(files_in(path))) {
      TRY(add_file(file, objectives, run));
    }
    if (run.stages.size() == before && paths.size() == 1) {
      return bad_input(path + ": holds no stage of a load test", what_to_give(path));
    }
    if (run.stages.size() == before) run.notes.push_back(path + " holds no stage of a load test.");
  }
  if (run.stages.empty()) return bad_input("no file holds a stage of a load test", kWhatToGive);
  for (const Objective& objective : objectives) {
    TRY(check_answerable(run, objective));
  }
  std::ranges::stable_sort(run.stages, {}, [](const Stage& stage) {
    return stage.offered_rate.value_or(std::numeric_limits<double>::infinity());
  });
  return run;
}

}  // namespace gputally::loadtest
