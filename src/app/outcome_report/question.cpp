#include "app/outcome_report/question.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "account/outcomes/allocations.h"
#include "account/outcomes/analyse.h"
#include "account/outcomes/gpu_costs.h"
#include "app/queries/report.h"
#include "io/prometheus/input.h"
#include "io/sql/location.h"

namespace gputally::outcome_report {
namespace {

constexpr std::size_t kMostPriceBytes = std::size_t{32} << 20U;
using queries::kLongestWindow;

Result<std::string> read_whole(const std::string& path, std::size_t most) {
  const auto input = prometheus::Input::open(path);
  if (!input) return std::unexpected(input.error().at(path));
  std::string text;
  for (std::vector<char> buffer(65'536); text.size() <= most;) {
    const Result<std::size_t> count = (*input)->read(buffer);
    if (!count) return std::unexpected(count.error().at(path));
    if (*count == 0) return text;
    text.append(buffer.data(), *count);
  }
  return bad_input(fmt::format("{}: it is larger than {} MiB", path, most >> 20U),
                   "Check that this is the right file, or split it.");
}

Result<token_prices::PriceBook> read_prices(const Question& question) {
  token_prices::PriceBook book(question.tariff.currency);
  book.add(question.token_prices);
  for (const std::string& path : question.token_price_files) {
    if (path.contains("://")) {
      return bad_input("--token-prices takes a file, and this is a URL",
                       "Download it, so that a report can be made again at the same prices.");
    }
    TRY(book.add_file(TRY(read_whole(path, kMostPriceBytes)), path));
  }
  return book;
}

Interval hull(Interval a, Interval b) {
  return {std::min(a.start, b.start), std::max(a.end, b.end)};
}

// The window, where the flags settle it before anything is read.
Result<std::optional<Interval>> window_in_advance(const Question& question) {
  const queries::WindowText& text = question.window;
  const bool has_end = !text.month.empty() || !text.end.empty();
  const bool has_start = !text.month.empty() || !text.start.empty() || !text.last.empty();
  const bool is_ledger_alone = question.inputs.files.empty() && !question.inputs.ledger.empty();
  if (!has_start || (!has_end && !is_ledger_alone)) return std::nullopt;
  // --last counts back from the last whole hour, as in a bill, and the hour under way is added.
  const Instant end = floor_to(question.now, kHour) + (text.last.empty() ? kHour : Duration{});
  Interval window = TRY(queries::resolve_window(text, question.tariff.calendar,
                                                {.default_window = {end - kDay, end}}));
  if (!has_end) window.end = floor_to(question.now, kHour) + kHour;
  return window;
}

bool is_empty(const traces::Activity& activity) {
  return activity.traces.empty() && activity.batch_results.empty();
}

// The periods that traces touch, the days of batch results, and all that metric files hold.
Interval extent_of(const traces::Activity& activity, const Question& question) {
  Interval extent = is_empty(activity) ? activity.extent : Interval{kDistantFuture, kDistantPast};
  for (const traces::Trace& trace : activity.traces) {
    extent = hull(extent, {trace.interval.start, trace.interval.end + Duration{1}});
  }
  const bool has_files = question.usage != nullptr && question.usage->facts().bounded;
  for (const traces::BatchResult& result : activity.batch_results) {
    if (extent.contains(result.time) && has_files) continue;
    extent = hull(extent, has_files ? Interval{result.time, result.time + Duration{1}}
                                    : question.tariff.calendar.day_of(result.time));
  }
  extent = {floor_to(extent.start, question.period), ceil_to(extent.end, question.period)};
  return has_files ? hull(extent, question.usage->facts().default_window) : extent;
}

// A ledger keeps what a wrong clock sent, and one such span must not stop every report.
void drop_misdated(traces::Activity& activity, Instant now) {
  const Interval believable{now - (3600 * kDay), now + kDay};
  const auto is_believable = [&](const traces::Trace& trace) {
    return believable.contains(trace.interval.start) && believable.contains(trace.interval.end);
  };
  if (std::ranges::none_of(activity.traces, is_believable)) return;
  if (std::erase_if(activity.traces, std::not_fn(is_believable)) == 0) return;
  activity.warnings.emplace_back(
      "Traces dated in the future or ten years ago are left out. Check their exporter's clock, "
      "and that it sends nanoseconds.");
}

bool has_infrastructure(const Question& question) {
  return (question.usage != nullptr && !question.tariff.prices.empty()) ||
         !question.opencost.empty();
}

struct Happened {
  traces::Activity activity;
  Interval window;
};

Result<Happened> read_what_happened(const Question& question) {
  std::optional<Interval> window = TRY(window_in_advance(question));
  trace_input::Inputs inputs = question.inputs;
  inputs.window = window.value_or(kAllTime);
  traces::Activity activity = TRY(trace_input::read_activity(inputs, question.tariff.calendar));
  const bool has_only_other_spans = is_empty(activity) && activity.counts.spans > 0;
  if (!window && is_empty(activity) && !has_only_other_spans) {
    return bad_input("the input holds no spans, calls or batch results",
                     "Give traces, a table of calls, or --outcomes with workload and time.");
  }
  if (!window && !inputs.ledger.empty() &&
      extent_of(activity, question).length() > kLongestWindow) {
    drop_misdated(activity, question.now);
  }
  if (!window) window = extent_of(activity, question);
  if (!question.window.empty() && inputs.window == kAllTime) {
    const queries::SourceFacts facts{
        .default_window = *window,
        .bounded = true,
        .when_empty = fmt::format("The input is from {} to {}.", rfc3339(window->start),
                                  rfc3339(window->end))};
    window = TRY(queries::resolve_window(question.window, question.tariff.calendar, facts));
  }
  std::erase_if(activity.traces, [&](const traces::Trace& trace) {
    return !window->contains(trace.interval.start);
  });
  std::erase_if(activity.batch_results,
                [&](const traces::BatchResult& result) { return !window->contains(result.time); });
  if (has_only_other_spans) {
    activity.warnings.emplace_back(
        "No span is a model call, a tool call or a result, so no tokens are counted. Instrument "
        "the "
        "program with OpenTelemetry's GenAI conventions, OpenInference or OpenLLMetry.");
  } else if (is_empty(activity)) {
    const std::string nothing = fmt::format("trace or batch result lies between {} and {}",
                                            rfc3339(window->start), rfc3339(window->end));
    if (!has_infrastructure(question)) {
      return bad_input("no " + nothing,
                       "Choose another window, or none for all that the input holds.");
    }
    activity.warnings.push_back(fmt::format("No {}, so all cost is idle or unjoined.", nothing));
  }
  return Happened{std::move(activity), *window};
}

Result<void> check_length(Interval window) {
  if (window.length() <= kLongestWindow) return {};
  return bad_input(fmt::format("the input runs from {} to {}, which is over ten years",
                               rfc3339(window.start), rfc3339(window.end)),
                   "Check its times, or choose a window with --start and --end.");
}

// Files are billed for what they hold, and no source for the time still to come.
Interval billed_window(const Question& question, Interval window) {
  const queries::SourceFacts& facts = question.usage->facts();
  if (facts.snapshot || (facts.bounded && question.window.empty())) return facts.default_window;
  const Instant latest = facts.default_window.end;
  if (!facts.bounded && window.start < latest && latest < window.end) window.end = latest;
  return window;
}

Result<void> add_bill(const Question& question, Interval window,
                      const queries::Listeners& listeners, outcomes::Infrastructure& into) {
  const queries::UsageSource& source = *question.usage;
  if (question.tariff.prices.empty()) {
    // A ledger may be given for its traces alone.
    if (source.facts().description == sql::shown(question.inputs.ledger)) return {};
    into.warnings.emplace_back(
        "GPUs have no price, so they are left out. Add --price or --config.");
    return {};
  }
  window = billed_window(question, window);
  TRY(check_length(window));
  outcomes::GpuCosts costs(
      {.window = window, .snapshot = source.facts().snapshot, .measure = {question.basis}},
      question.tariff, into);
  const auto add = [&](const records::Period& period) { return costs.add(period); };
  TRY(source.read(costs.usage_request(), add, listeners));
  costs.finish();
  std::ranges::copy(source.facts().warnings, std::back_inserter(into.warnings));
  if (into.bill) return {};
  const Error nothing = queries::nothing_in(source, window);
  into.warnings.push_back(fmt::format("GPUs are left out. {}. {}", nothing.message, nothing.hint));
  return {};
}

bool is_local(const std::string& place) {
  return place.starts_with("localhost:") || place.starts_with("127.0.0.1:");
}

bool is_url(const std::string& place) {
  return is_local(place) || place.contains("://");
}

Result<std::vector<opencost::Allocation>> read_allocation_file(const std::string& path) {
  return opencost::parse(TRY(read_whole(path, opencost::kMostBytes)), path);
}

Result<std::vector<opencost::Allocation>> read_allocations(const Question& question,
                                                           Interval window) {
  std::vector<opencost::Allocation> all;
  for (const std::string& place : question.opencost) {
    std::vector<opencost::Allocation> some;
    if (is_url(place)) {
      TRY(check_length(window));
      const std::string url = is_local(place) ? "http://" + place : place;
      some = TRY(opencost::fetch(url, window, question.opencost_client));
    } else {
      some = TRY(read_allocation_file(place));
    }
    std::ranges::move(some, std::back_inserter(all));
  }
  return all;
}

}  // namespace

Result<void> check_files(const Question& question) {
  TRY(read_prices(question));
  for (const std::string& place : question.opencost) {
    if (!is_url(place)) TRY(read_allocation_file(place));
  }
  return {};
}

Result<outcomes::Report> answer(const Question& question, const queries::Listeners& listeners) {
  const token_prices::PriceBook book = TRY(read_prices(question));
  auto [activity, window] = TRY(read_what_happened(question));

  outcomes::Infrastructure infrastructure(question.period, question.namespaces);
  if (question.usage != nullptr) {
    TRY(add_bill(question, window, listeners, infrastructure));
    activity.simulated = activity.simulated || question.usage->facts().simulated;
  }
  if (!question.opencost.empty()) {
    const std::vector<opencost::Allocation> allocations = TRY(read_allocations(question, window));
    for (const opencost::Allocation& allocation : allocations) {
      if (question.window.empty()) window = hull(window, allocation.interval);
    }
    outcomes::add_allocations(allocations, window, infrastructure);
  }
  outcomes::Request request = question.request;
  request.window = window;
  request.today = floor_to(question.now, kDay) + (12 * kHour);
  return outcomes::analyse(activity, book, infrastructure, question.tariff, request);
}

}  // namespace gputally::outcome_report
