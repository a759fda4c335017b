#include "optimise/capacity/load_tests.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "account/records/serving.h"
#include "base/core/spelling.h"
#include "base/core/text.h"

namespace gputally::capacity {
namespace {

using waste::Subject;

// "meta-llama/Llama-3.1-8B" is also called "llama-3.1-8b".
bool same_model(std::string_view a, std::string_view b) {
  const auto last_part = [](std::string_view name) { return name.substr(name.rfind('/') + 1); };
  return !a.empty() && equal_ignoring_case(last_part(a), last_part(b));
}

std::vector<Subject*> spoken_for(const LoadTest& test, std::vector<Subject*> services) {
  if (test.workload.empty() && services.size() == 1) return services;
  std::erase_if(services, [&](const Subject* service) {
    const waste::Workload& workload = service->log->workload;
    if (test.workload.empty()) {
      return !same_model(test.model, workload.name) && !same_model(test.model, service->base);
    }
    return !billing::glob_matches(test.name_space, workload.name_space) ||
           !billing::glob_matches(test.workload, workload.name);
  });
  return services;
}

std::unexpected<Error> speaks_for_none(const LoadTest& test,
                                       const std::vector<Subject*>& services) {
  std::vector<std::string> names;
  std::ranges::transform(services, std::back_inserter(names), &Subject::name);
  const std::string cause =
      test.workload.empty()
          ? fmt::format("nothing says which service runs its model \"{}\"", test.model)
          : fmt::format("no service is called {}/{}", test.name_space, test.workload);
  if (names.empty()) {
    return bad_input(test.tested.source + ": no service holds a card at the end of the window",
                     "Choose a window in which it ran, or leave out --loadtest.");
  }
  return bad_input(test.tested.source + ": " + cause,
                   fmt::format("Write --loadtest NAMESPACE/NAME=FILE. The services are {}.",
                               list_names(names, 20)));
}

// Throughput does not scale with a replica's cards, so the rate cannot be converted.
Result<void> check_cards(const LoadTest& test, const Subject& service) {
  const int cards = service.cards_per_pod();
  if (test.gpus == 1 || cards == 0 || test.gpus == cards) return {};
  return bad_input(
      fmt::format("{}: tests a server with {:g} GPUs, and a replica of {} has {}",
                  test.tested.source, test.gpus, service.name(), cards),
      "Test one replica as it runs, or name another service with NAMESPACE/NAME=FILE.");
}

void compare_sizes(const LoadTest& test, const Subject& service, const RequestSizes& sizes,
                   std::vector<std::string>& warnings) {
  constexpr double kAlike = 1.5;
  const std::optional<double> real = sizes.mean_tokens(service.log->workload);
  if (!real || !test.tokens) return;
  if (*real <= kAlike * *test.tokens && *test.tokens <= kAlike * *real) return;
  warnings.push_back(fmt::format(
      "{}: its requests had {:.0f} tokens and those of {} have {:.0f}, so the capacity is likely "
      "too {}. Test with `--prompts` or `--trace` from its traffic.",
      test.tested.source, *test.tokens, service.name(), *real,
      *real > *test.tokens ? "high" : "low"));
}

}  // namespace

void RequestSizes::add(const records::Period& period) {
  // A pod's signals are repeated on each of its cards, which leaves their ratio as it is.
  for (const records::Record& record : period.records) {
    const waste::RecordSignal requests(record, records::serving::kRequests);
    if (!record.line->pod || !requests.ever_known()) continue;
    const waste::RecordSignal tokens(record, records::serving::kTokens);
    const records::Pod& pod = *record.line->pod;
    Sums& sums = sums_[{period.cluster, pod.name_space, pod.workload_kind, pod.workload_name}];
    const auto range = waste::MinuteRange::starting_in(record.interval);
    for (waste::Minute minute = range.first; minute < range.end; ++minute) {
      if (std::isnan(requests.at(minute)) || std::isnan(tokens.at(minute))) continue;
      sums.requests += requests.at(minute);
      sums.tokens += tokens.at(minute);
    }
  }
}

std::optional<double> RequestSizes::mean_tokens(const waste::Workload& workload) const {
  const auto found = sums_.find(workload);
  if (found == sums_.end() || found->second.requests <= 0) return std::nullopt;
  return found->second.tokens / found->second.requests;
}

bool is_service(const Subject& subject) {
  return subject.role == waste::Role::inference && !subject.log->is_job() && subject.pods > 0;
}

Result<TestedBy> apply_load_tests(const std::vector<LoadTest>& tests, const RequestSizes& sizes,
                                  std::vector<Subject>& subjects,
                                  std::vector<std::string>& warnings) {
  TestedBy tested;
  std::vector<Subject*> services;
  for (Subject& subject : subjects) {
    if (!is_service(subject)) continue;
    services.push_back(&subject);
    if (!subject.capacity) continue;
    tested[subject.log] = {.rate = *subject.capacity, .source = "stated", .stated = true};
  }
  for (const LoadTest& test : tests) {
    const std::vector<Subject*> matched = spoken_for(test, services);
    if (matched.empty()) return speaks_for_none(test, services);
    for (const std::string& warning : test.warnings) {
      warnings.push_back(test.tested.source + ": " + warning);
    }
    for (Subject* service : matched) {
      TRY(check_cards(test, *service));
      compare_sizes(test, *service, sizes, warnings);
      service->capacity = test.tested.rate;
      tested[service->log] = test.tested;
    }
  }
  return tested;
}

}  // namespace gputally::capacity
