
#include "app/queries/bill_views.h"
#include "app/queries/figures_fields.h"
#include "app/queries/json_parts.h"
#include "app/queries/waste_views.h"

namespace gputally::queries {
namespace {

constexpr int kLoadDigits = 5;

Json count_or_null(std::optional<std::int64_t> count) {
  return count ? Json(*count) : Json(nullptr);
}

template <class Item, class Convert>
Json array_of(const std::vector<Item>& items, Convert convert) {
  Json array = Json::array();
  for (const Item& item : items) {
    array.push_back(convert(item));
  }
  return array;
}

Json workload_json(const waste::Workload& workload) {
  return {{"cluster", text_or_null(workload.cluster)},
          {"namespace", text_or_null(workload.name_space)},
          {"workload", text_or_null(workload.name)},
          {"workload_kind", text_or_null(workload.kind)}};
}

Json change_json(const char* type, const waste::Workload& workload, const Json& fields) {
  Json object = {{"type", type}};
  object.update(workload_json(workload));
  object.update(fields);
  return object;
}

struct ChangeToJson {
  Json operator()(const waste::ScaleToZero& change) const {
    return change_json("scale-to-zero", change.workload,
                       {{"replicas", change.replicas},
                        {"after_seconds", change.after / kSecond},
                        {"for_good", change.for_good}});
  }
  Json operator()(const waste::SetReplicas& change) const {
    return change_json("set-replicas", change.workload, {{"replicas", change.replicas}});
  }
  Json operator()(const waste::SetCardsPerPod& change) const {
    return change_json("set-cards-per-pod", change.workload, {{"cards", change.cards}});
  }
  Json operator()(const waste::MoveToSmaller& change) const {
    return change_json("move-to-smaller", change.workload,
                       {{"mig_profile", text_or_null(change.mig_profile)},
                        {"instances_per_card", change.instances_per_card},
                        {"model", text_or_null(change.model)},
                        {"memory_fraction", rounded(change.memory_fraction, kLoadDigits)}});
  }
  Json operator()(const waste::ShareCard& change) const {
    return change_json("share-card", change.workload,
                       {{"sharers", change.sharers},
                        {"memory_fraction", rounded(change.memory_fraction, kLoadDigits)}});
  }
  Json operator()(const waste::Pool& pool) const {
    return {{"type", "pool"},
            {"base", pool.base},
            {"members", array_of(pool.members, workload_json)},
            {"replicas", pool.replicas},
            {"cards_per_replica", pool.cards_per_replica}};
  }
};

Json finding_json(const waste::Finding& finding, const FindingPatches& patches,
                  const Currency& currency) {
  const auto run_json = [](Interval run) {
    return Json{{"start", rfc3339(run.start)}, {"end", rfc3339(run.end)}};
  };
  const auto any_change = [](const waste::Change& one) { return std::visit(ChangeToJson{}, one); };
  Json object = {{"kind", name_of(finding.kind)}};
  object.update(workload_json(finding.workload));
  object.update({{"role", text_or_null(finding.role ? name_of(*finding.role) : "")},
                 {"owner", text_or_null(finding.owner)},
                 {"model", text_or_null(finding.model)},
                 {"summary", finding.summary},
                 {"gpu_hours", rounded(finding.gpu_hours, kHourDigits)},
                 {"cost", cost_json(finding.cost, currency)},
                 {"idle_gpu_hours", rounded(finding.idle_gpu_hours, kHourDigits)},
                 {"idle_cost", cost_json(finding.idle_cost, currency)},
                 {"gpus_freed", finding.gpus_freed},
                 {"evidence", finding.evidence},
                 {"action", finding.action},
                 {"confidence", name_of(finding.confidence)},
                 {"risk", name_of(finding.risk)},
                 {"risk_note", text_or_null(finding.risk_note)},
                 {"to_supply", finding.to_supply},
                 {"idle_runs", array_of(finding.idle_runs, run_json)},
                 {"changes", array_of(finding.changes, any_change)},
                 {"patches", patches.file_names()},
                 {"patches_omitted", patches.omissions}});
  return object;
}

Json total_json(const waste::Total& total, const Currency& currency) {
  std::optional<std::int64_t> stranded;
  if (total.stranded_bytes) stranded = std::llround(*total.stranded_bytes);
  return {{"idle_gpu_hours", rounded(total.idle_gpu_hours, kHourDigits)},
          {"idle_cost", cost_json(total.idle_cost, currency)},
          {"gpus_freed", total.gpus_freed},
          {"nodes_freed", total.nodes_freed},
          {"cash_saved_per_month", cost_json(total.cash_saved_per_month, currency)},
          {"nodes_without_cash", total.nodes_without_cash},
          {"stranded_bytes", count_or_null(stranded)},
          {"kilowatt_hours_saved_per_month",
           rounded(total.kilowatt_hours_saved_per_month, kEnergyDigits)}};
}

Json settings_json(const waste::Settings& settings) {
  const auto seconds = [](Duration length) {
    return std::chrono::duration<double>(length).count();
  };
  return {{"idle_after_seconds", seconds(settings.idle_after)},
          {"idle_below", rounded(settings.idle_below, kShareDigits)},
          {"headroom", rounded(settings.headroom, kShareDigits)},
          {"lora_overhead", rounded(settings.lora_overhead, kShareDigits)},
          {"time_limit_seconds", seconds(settings.time_limit)}};
}

Json replay_json(const waste::Replay& replay) {
  return {{"name", replay.name},
          {"cards_before", replay.cards_before},
          {"cards_after", replay.cards_after},
          {"minutes", replay.minutes},
          {"minutes_over_capacity", replay.minutes_over_capacity},
          {"peak_load", rounded(replay.peak_load, kLoadDigits)},
          {"holdout_cards", count_or_null(replay.holdout_cards)},
          {"holdout_minutes_over_capacity", count_or_null(replay.holdout_minutes_over_capacity)}};
}

Json node_json(const waste::NodePlan& node) {
  const auto use_json = [](waste::Use use) {
    constexpr const char* kNames[] = {"kept", "wasted", "changed", "reserve", "free"};
    return kNames[static_cast<std::size_t>(use)];
  };
  return {{"cluster", text_or_null(node.cluster)},     {"node", text_or_null(node.name)},
          {"model", text_or_null(node.model)},         {"freed", node.freed},
          {"before", array_of(node.before, use_json)}, {"after", array_of(node.after, use_json)}};
}

}  // namespace

std::string waste_json(const waste::Report& report, const PatchSet& patches,
                       const ViewOptions& options) {
  const Currency& currency = report.scope.currency;
  // The window, currency, warnings and notes are a bill's, field for field.
  Json document = Json::parse(bill_json({.scope = report.scope, .gpus = report.gpus}, options));
  document.erase("rows");
  document.erase("filter");

  document["total"] = total_json(report.total, currency);
  document["settings"] = settings_json(report.settings);
  Json& findings = document["findings"] = Json::array();
  for (const waste::Finding& finding : report.findings) {
    findings.push_back(finding_json(finding, patches.of(findings.size()), currency));
  }
  document["replays"] = array_of(report.replays, replay_json);
  document["exempt"] = array_of(report.exempt, workload_json);
  document["nodes"] = array_of(report.nodes, node_json);
  return dumped(document);
}

}  // namespace gputally::queries
