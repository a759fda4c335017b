#include "app/memo/memo.h"

#include <algorithm>

#include "app/memo/batch.h"
#include "app/memo/views.h"
#include "app/queries/masking.h"
#include "app/queries/report.h"
#include "app/queries/waste.h"
#include "optimise/capacity/demand.h"
#include "optimise/capacity/queue_log.h"
#include "optimise/capacity/verdict.h"

namespace gputally::memo {
namespace {

using capacity::Pool;

// What is taken from waste's analysis while it lasts.
struct Survey {
  capacity::QueueLog queue;
  capacity::RequestSizes sizes;
  capacity::TestedBy tested;
  std::vector<std::string> warnings;
  std::vector<Pool> pools;
  std::vector<Pool> without_past_jobs;              // The same, where there is a job file.
  std::map<waste::Workload, std::string> model_of;  // The cards that each workload has had.
};

waste::Hooks hooks_for(const Request& request, Survey& survey) {
  const auto apply_tests = [&](std::vector<waste::Subject>& subjects) -> Result<void> {
    survey.tested = TRY(
        capacity::apply_load_tests(request.load_tests, survey.sizes, subjects, survey.warnings));
    return {};
  };
  const auto measure = [&](const waste::Observations& seen,
                           const std::vector<waste::Subject>& subjects, const waste::Plan& plan) {
    for (const auto& [name, log] : seen.pools) {
      if (log.at_end.empty()) continue;
      const capacity::Evidence evidence{seen, subjects, plan, survey.tested};
      survey.pools.push_back(capacity::measure_pool(name, evidence, request.settings, false));
      if (request.jobs.empty()) continue;
      survey.without_past_jobs.push_back(
          capacity::measure_pool(name, evidence, request.settings, true));
    }
    for (const auto& [workload, log] : seen.workloads) {
      survey.model_of[workload] = log.pools.begin()->second;
    }
  };
  const auto add_period = [&](const records::Period& period) {
    survey.queue.add(period);
    if (!request.load_tests.empty()) survey.sizes.add(period);
  };
  return {.period = add_period, .subjects = apply_tests, .planned = measure};
}

// The largest of the pools that pass `test`, or of those that the purchase is about if any is.
template <class Test>
const Pool* likeliest(const std::vector<Pool>& pools, const Request& request, Test test) {
  const Pool* found = nullptr;
  for (const Pool& pool : pools) {
    if (!test(pool)) continue;
    if (!request.purchase || capacity::is_about(*request.purchase, pool)) return &pool;
    if (found == nullptr) found = &pool;
  }
  return found;
}

// A pod waited for the cards that its workload has had, or else for its cluster's likeliest.
void add_queues(Survey& survey, const Request& request) {
  for (Pool& pool : survey.pools) {
    const auto in_cluster = [&](const Pool& other) { return other.cluster == pool.cluster; };
    const bool takes_the_rest = likeliest(survey.pools, request, in_cluster) == &pool;
    pool.queue = survey.queue.queue_of(pool, [&](const waste::Workload& workload) {
      const auto known = survey.model_of.find(workload);
      return known == survey.model_of.end() ? takes_the_rest : known->second == pool.model;
    });
  }
}

Result<void> mask_names(std::vector<capacity::LoadTest>& tests, const Mask& mask) {
  for (capacity::LoadTest& test : tests) {
    test.model = mask.text(test.model);
    if (!test.warnings.empty()) test.warnings = {"has warnings, which may hold names."};
    if (test.workload.empty()) continue;
    std::vector<std::string> refusals;
    const std::vector<config::Model> masked = queries::masked_models(
        {{.name_space = test.name_space, .workload = test.workload}}, mask, refusals);
    if (masked.empty()) {
      return bad_input(test.tested.source + ": with --mask a glob matches no service",
                       "Write NAMESPACE/NAME=FILE or NAMESPACE/*=FILE.");
    }
    test.name_space = masked.front().name_space;
    test.workload = masked.front().workload;
  }
  return {};
}

std::optional<Money> monthly_cost(const capacity::Purchase& purchase,
                                  const std::vector<Pool>& pools) {
  for (const Pool& pool : pools) {
    if (!capacity::is_about(purchase, pool) || !pool.monthly_price) continue;
    return Money{pool.monthly_price->nanos * purchase.cards};
  }
  return std::nullopt;
}

}  // namespace

Result<capacity::Memo> write_memo(const queries::UsageSource& source, Request request,
                                  const billing::Tariff& tariff,
                                  const queries::Listeners& listeners) {
  if (source.facts().snapshot) {
    return bad_input(
        source.facts().description + ": a snapshot has no history, so it shows no peak",
        "Use --prometheus, --ledger or a file with samples over time.");
  }
  if (const auto& masking = source.facts().masking)
    TRY(mask_names(request.load_tests, masking->mask()));
  Survey survey;
  const Interval window = request.usage.window;
  request.usage.settings.headroom = request.settings.headroom;
  request.usage.hooks = hooks_for(request, survey);
  const billing::BillRequest whole{
      .window = window, .basis = request.usage.basis, .by = {"cluster"}};
  billing::Bill bill =
      TRY(queries::report_with_waste(source, whole, request.usage, tariff, listeners)).bill;
  if (survey.pools.empty()) return std::unexpected(queries::nothing_in(source, window));
  std::erase_if(bill.scope.warnings, queries::is_about_billing);
  std::ranges::move(survey.warnings, std::back_inserter(bill.scope.warnings));

  std::ranges::stable_sort(survey.pools, std::greater{}, &Pool::cards);
  std::ranges::stable_sort(survey.without_past_jobs, std::greater{}, &Pool::cards);
  add_queues(survey, request);
  const Pool* preferred = likeliest(survey.pools, request, [](const Pool&) { return true; });
  TRY(plan_batches(request, preferred - survey.pools.data(), survey.without_past_jobs,
                   tariff.calendar, survey.pools));
  for (Pool& pool : survey.pools) {
    capacity::judge(pool, request.settings, window);
  }
  capacity::Memo memo{.bill = std::move(bill),
                      .settings = request.settings,
                      .pools = std::move(survey.pools),
                      .request = request.purchase};
  if (memo.request) memo.request_monthly_cost = monthly_cost(*memo.request, memo.pools);
  memo.verdict = capacity::conclude(memo.pools, memo.request);
  return memo;
}

std::string view(const capacity::Memo& memo, queries::Format format,
                 const queries::ViewOptions& options) {
  if (format == queries::Format::json) return memo_json(memo, options);
  return format == queries::Format::html ? memo_page(memo, options) : memo_text(memo, options);
}

}  // namespace gputally::memo
