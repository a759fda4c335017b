#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/render/numbers.h"
#include "optimise/loadtest/report.h"

namespace gputally::loadtest {
namespace {

using render::counted;
using render::number;
using render::percent;
using Warning = std::optional<std::string>;

Warning early_end(const Report& report) {
  switch (report.run.ending) {
    case Ending::complete:
      return std::nullopt;
    case Ending::interrupted:
      return "The test was interrupted. These are the stages that had finished.";
    case Ending::time_limit:
      return "The time limit ended the test early. Raise `--time-limit` for the other stages.";
    case Ending::server_lost:
      return "The server stopped answering, and may have crashed. The test ended there.";
  }
  return std::nullopt;
}

Warning failures(const Report& report) {
  std::map<std::string, std::int64_t> causes;
  std::int64_t failed = 0;
  for (const Stage& stage : report.run.stages) {
    for (const auto& [cause, count] : stage.causes) {
      causes[cause] += count;
      failed += count;
    }
  }
  if (causes.empty()) return std::nullopt;
  const auto commonest = std::ranges::max_element(causes, {}, [](auto& one) { return one.second; });
  return fmt::format("{} failed. The commonest cause: {}", counted(failed, "request"),
                     commonest->first);
}

Warning sender(const Report& report) {
  const std::optional<std::size_t> limiting = report.conclusion.limiting;
  if (!limiting || !report.run.stages[*limiting].fell_behind) return std::nullopt;
  const Stage& stage = report.run.stages[*limiting];
  const std::string at = fmt::format("At {} requests/s", number(stage.offered_rate, 1));
  if (!stage.source.empty()) {
    return at +
           " the tool fell behind its schedule. It times a request from the actual send, so "
           "its own latencies leave out any wait in the client.";
  }
  if (stage.held_back > 0) {
    return fmt::format(
        "{}, {} waited here because {} were in flight. The wait is in their times. "
        "Raise `--max-in-flight` or `ulimit -n`.",
        at, counted(stage.held_back, "request"), stage.peak_in_flight.value_or(0));
  }
  return fmt::format(
      "{} the load generator was saturated, and sent up to {} s late. The server "
      "may carry more: give gputally a core of its own.",
      at, number(stage.lag.at(100), 2));
}

Warning noticeable_lag(const Report& report) {
  constexpr double kNoticeable = 0.02;
  const Stage& stage = report.typical();
  if (!stage.source.empty() || stage.fell_behind || stage.lag.at(99) < kNoticeable) return {};
  return fmt::format("The load generator was {} ms late at p99, which is counted in the times.",
                     number(*stage.lag.at(99) * 1000, 0));
}

std::optional<double> cached_share_of(const Stage& stage) {
  const std::optional<double> hits = stage.server.metric("prefix_cache_hits");
  const std::optional<double> queries = stage.server.metric("prefix_cache_queries");
  if (!stage.cached_share && hits && queries > 0) return *hits / *queries;
  return stage.cached_share;
}

Warning prefix_cache(const Report& report) {
  constexpr double kMostly = 0.75;
  constexpr const char* kAdvice =
      "Unless production repeats itself as much, the rate is too high: use more distinct prompts.";
  const Stage& stage = report.typical();
  const std::optional<double> cached = cached_share_of(stage);
  if (cached > kMostly) {
    return fmt::format("{} of the input came from the prefix cache. {}", percent(cached), kAdvice);
  }
  if (cached || stage.repeated_share < kMostly) return std::nullopt;
  return fmt::format(
      "{} of the prompts had been sent before, and may only hit the prefix cache. {}",
      percent(stage.repeated_share), kAdvice);
}

Warning short_replies(const Report& report) {
  const Stage& stage = report.typical();
  if (!stage.asked_tokens || stage.tokens_estimated) return std::nullopt;
  if (stage.output_tokens >= 0.8 * *stage.asked_tokens) return std::nullopt;
  return fmt::format(
      "Replies had {} tokens where {} were asked for. If the engine can go on, tell "
      "it to: `--extra-body '{{\"ignore_eos\": true}}'`.",
      number(stage.output_tokens, 0), number(stage.asked_tokens, 0));
}

Warning estimated_tokens(const Report& report) {
  if (!report.typical().tokens_estimated) return std::nullopt;
  return "The server sent no usage, so token counts, tpot and costs are estimates that take each "
         "chunk for one token.";
}

Warning thin_evidence(const Report& report) {
  const Stage* best = report.best();
  if (best == nullptr) return std::nullopt;
  if (best->scout) return "Only a short stage passed at this rate, so it may not be sustained.";
  for (const Objective& objective : report.objectives) {
    if (objective.metric == Metric::itl || objective.percentile.value_or(100) == 100) continue;
    const double needed = std::round(100 / (100 - *objective.percentile));
    if (static_cast<double>(best->completed) >= needed) continue;
    return fmt::format("{} rests on {}, too few to tell. {}", objective.name(),
                       counted(best->completed, "request"),
                       best->source.empty() ? "Raise `--stage-duration`." : "Run longer stages.");
  }
  return std::nullopt;
}

Warning failure_below(const Report& report) {
  const Stage* best = report.best();
  for (std::size_t index = 0; best != nullptr && index < report.run.stages.size(); ++index) {
    const Stage& stage = report.run.stages[index];
    const Verdict& verdict = report.conclusion.verdicts[index];
    if (stage.scout || verdict.passed() || !stage.offered_rate) continue;
    if (*stage.offered_rate > best->load()) continue;
    return fmt::format("A stage at only {} requests/s failed ({}), so the results are not steady.",
                       number(stage.offered_rate, 1), verdict.missed.front());
  }
  return std::nullopt;
}

Warning unknown_values(const Report& report) {
  if (!report.conclusion.limiting) return std::nullopt;
  if (report.run.stages[*report.conclusion.limiting].completed == 0) return std::nullopt;
  for (const Check& check : report.conclusion.verdicts[*report.conclusion.limiting].checks) {
    if (check.met) continue;
    return fmt::format("{} is unknown in the stage that sets the limit, and so counts as missed.",
                       check.objective.name());
  }
  return std::nullopt;
}

Warning changed_settings(const Report& report) {
  std::map<std::string, std::string> first;
  for (const Stage& stage : report.run.stages) {
    for (const auto& [name, value] : stage.server.settings) {
      const std::string& earlier = first.try_emplace(name, value).first->second;
      if (earlier == value) continue;
      return fmt::format("The server's {} changed from {} to {} during the test.", name, earlier,
                         value);
    }
  }
  return std::nullopt;
}

Warning dropped_connections(const Report& report) {
  const Stage& stage = report.typical();
  if (stage.resent * 100 <= stage.requests()) return std::nullopt;
  return fmt::format(
      "{} of {} met a kept connection that the server closed without a reply. They "
      "were sent again, and do not count as errors.",
      stage.resent, counted(stage.requests(), "request"));
}

Warning guidellm_gaps(const Report& report) {
  if (!report.run.tool.contains("guidellm")) return std::nullopt;
  if (find_objective(report.objectives, Metric::itl) == nullptr) return std::nullopt;
  return "guidellm's ITL is each request's mean gap, which hides stalls.";
}

Warning guidellm_cut_off(const Report& report) {
  const std::optional<std::size_t> limiting = report.conclusion.limiting;
  if (!limiting || report.run.stages[*limiting].cut_off == 0) return std::nullopt;
  if (find_objective(report.objectives, Metric::errors) == nullptr) return std::nullopt;
  return "Requests that guidellm cut off at the end of a stage count as errors. Run it with "
         "`--max-requests` to let them finish.";
}

}  // namespace

std::vector<std::string> warnings_of(const Report& report) {
  std::vector<std::string> warnings;
  for (const auto find : {early_end, sender, prefix_cache, failures, failure_below, unknown_values,
                          thin_evidence, changed_settings, short_replies, estimated_tokens,
                          dropped_connections, noticeable_lag, guidellm_gaps, guidellm_cut_off}) {
    if (Warning warning = find(report)) warnings.push_back(*std::move(warning));
  }
  warnings.insert(warnings.end(), report.run.notes.begin(), report.run.notes.end());
  return warnings;
}

}  // namespace gputally::loadtest
