#include "optimise/capacity/load_tests.h"

#include <fmt/core.h>

#include <algorithm>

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

}  // namespace

bool is_service(const Subject& subject) {
  return subject.role == waste::Role::inference && !subject.log->is_job() && subject.pods > 0;
}

Result<TestedBy> apply_load_tests(const std::vector<LoadTest>& tests,
                                  std::vector<Subject>& subjects) {
  TestedBy tested;
  std::vector<Subject*> services;
  for (Subject& subject : subjects) {
    if (!is_service(subject)) continue;
    services.push_back(&subject);
    if (subject.capacity) tested[subject.log] = {.rate = *subject.capacity, .source = "stated"};
  }
  for (const LoadTest& test : tests) {
    const std::vector<Subject*> matched = spoken_for(test, services);
    if (matched.empty()) return speaks_for_none(test, services);
    for (Subject* service : matched) {
      service->capacity = test.tested.rate;
      tested[service->log] = test.tested;
    }
  }
  return tested;
}

}  // namespace gputally::capacity
