#include "app/memo/views.h"
#include "app/memo/words.h"
#include "app/queries/bill_views.h"
#include "app/queries/json_parts.h"

namespace gputally::memo {
namespace {

using capacity::Memo;
using capacity::Verdict;
using queries::Json;
using queries::rounded;

constexpr int kDigits = 4;

Json count_or_null(std::optional<int> count) {
  return count ? Json(*count) : Json(nullptr);
}

Json verdict_json(const Verdict& verdict, const Memo& memo) {
  constexpr const char* kNames[] = {"no-need", "measure-first", "buy"};
  const bool no_need = verdict.kind == Verdict::Kind::no_need;
  return {{"verdict", kNames[std::to_underlying(verdict.kind)]},
          {"buy_gpus", verdict.cards},
          {"no_need_until", no_need ? Json(date_of(verdict.until, memo)) : Json(nullptr)},
          {"to_measure", verdict.to_measure},
          {"reasons", verdict.reasons}};
}

Json queue_json(const capacity::Queue& queue) {
  const auto seconds = [&](Duration wait) {
    return queue.pods > 0 ? Json(wait / kSecond) : Json(nullptr);
  };
  return {{"pods", queue.pods},
          {"still_waiting", queue.still_waiting},
          {"median_wait_seconds", seconds(queue.median)},
          {"p90_wait_seconds", seconds(queue.p90)},
          {"longest_wait_seconds", seconds(queue.longest)},
          {"peak_gpus", rounded(queue.peak_cards, kDigits)},
          {"gpu_hours", rounded(queue.hours.total(), kDigits)},
          {"gpu_hours_by_cause",
           {{"full", rounded(queue.hours.full, kDigits)},
            {"fragmented", rounded(queue.hours.fragmented, kDigits)},
            {"other", rounded(queue.hours.other, kDigits)}}}};
}

Json service_json(const capacity::Service& service) {
  const auto& tested = service.tested;
  return {{"namespace", service.workload.name_space},
          {"workload", service.workload.name},
          {"replicas", service.replicas},
          {"gpus", service.cards},
          {"mean_rate", rounded(service.mean_rate, kDigits)},
          {"peak_rate", rounded(service.peak_rate, kDigits)},
          {"replica_capacity", tested ? rounded(tested->rate, kDigits) : Json(nullptr)},
          {"capacity_from", tested ? Json(tested->source) : Json(nullptr)},
          {"gpus_needed", count_or_null(service.cards_needed)},
          {"often_queues", service.queued}};
}

Json batch_json(const capacity::Batch& batch) {
  return {{"jobs", batch.jobs},
          {"gpus_left", batch.cards_left},
          {"min_gpus", count_or_null(batch.cards_needed)},
          {"lower_bound", batch.cards_needed ? Json(batch.lower_bound) : Json(nullptr)},
          {"gpus_above_peak", batch.cards_needed ? Json(batch.above_peak) : Json(nullptr)},
          {"gpus_if_started_at_once", count_or_null(batch.cards_if_started_at_once)},
          {"proof", queries::text_or_null(batch.proof)}};
}

Json growth_json(const capacity::Growth& growth) {
  using Source = capacity::Growth::Source;
  if (growth.source == Source::unknown) return nullptr;
  return {{"per_month", rounded(growth.per_month, kDigits)},
          {"source", growth.source == Source::given ? "given" : "measured"}};
}

Json pool_json(const capacity::Pool& pool, const Memo& memo) {
  Json object = {
      {"cluster", queries::text_or_null(pool.cluster)},
      {"model", queries::text_or_null(pool.model)},
      {"gpus", pool.cards},
      {"price_per_gpu_month", queries::cost_json(pool.monthly_price, memo.bill.scope.currency)},
      {"peak_gpus_held", pool.peak_held},
      {"peak_time", pool.cards > 0 ? Json(rfc3339(pool.peak_time)) : Json(nullptr)},
      {"mean_gpus_held", rounded(pool.mean_held, kDigits)},
      {"queue", queue_json(pool.queue)},
      {"fragmentation",
       {{"free_gpus", pool.fragmentation.free},
        {"on_used_nodes", pool.fragmentation.on_used_nodes},
        {"largest_block", pool.fragmentation.largest_block}}},
      {"reclaimable_gpus", pool.reclaimable},
      {"perhaps_reclaimable_gpus", pool.perhaps_reclaimable},
      {"growth", growth_json(pool.growth)},
      {"batch", pool.batch ? batch_json(*pool.batch) : Json(nullptr)},
      {"gpus_needed_now", pool.needed_now},
      {"gpus_needed_at_horizon", pool.needed_at_horizon}};
  object.update(verdict_json(pool.verdict, memo));
  Json& services = object["services"] = Json::array();
  for (const capacity::Service& service : pool.services) {
    services.push_back(service_json(service));
  }
  return object;
}

Json request_json(const Memo& memo) {
  if (!memo.request) return nullptr;
  const bool judged = memo.verdict.kind != Verdict::Kind::measure_first;
  return {
      {"gpus", memo.request->cards},
      {"model", queries::text_or_null(memo.request->model)},
      {"cost_per_month", queries::cost_json(memo.request_monthly_cost, memo.bill.scope.currency)},
      {"justified_gpus",
       judged ? Json(std::min(memo.verdict.cards, memo.request->cards)) : Json(nullptr)}};
}

}  // namespace

std::string memo_json(const Memo& memo, const queries::ViewOptions& options) {
  Json document = {{"conclusion", conclusion_of(memo)}};
  document.update(verdict_json(memo.verdict, memo));
  document["reasons"] = reasons_of(memo);
  document["request"] = request_json(memo);
  // The window, currency, total and warnings are a bill's, field for field.
  document.update(Json::parse(queries::bill_json(memo.bill, options)));
  document.erase("rows");
  document.erase("filter");
  document["settings"] = {{"headroom", memo.settings.headroom},
                          {"horizon_seconds", memo.settings.horizon / kSecond}};
  Json& pools = document["pools"] = Json::array();
  for (const capacity::Pool& pool : memo.pools) {
    pools.push_back(pool_json(pool, memo));
  }
  return queries::dumped(document);
}

}  // namespace gputally::memo
