// Bills and explanations share this file because the JSON library is slow to compile.

#include "app/queries/figures_json.h"

#include "app/queries/bill_views.h"
#include "app/queries/explanation_views.h"
#include "app/queries/figures_fields.h"

namespace gputally::queries {
namespace {

// Adds what was measured beyond hours, leaving out what is not known.
void add_activity(Json& object, const billing::Figures& figures) {
  for (const records::Signal signal : records::kSignals) {
    if (!figures.activity[signal]) continue;
    object["activity"][field_name(signal)] = rounded(figures.activity[signal], digits_of(signal));
  }
  if (figures.kilowatt_hours) {
    object["kilowatt_hours"] = rounded(figures.kilowatt_hours, kEnergyDigits);
  }
}

void add_figures(Json& object, const billing::Figures& figures, const Currency& currency) {
  object["gpu_hours"] = rounded(figures.gpu_hours, kHourDigits);
  object["estimated_gpu_hours"] = rounded(figures.estimated_gpu_hours, kHourDigits);
  object["busy_gpu_hours"] = rounded(figures.busy_gpu_hours, kHourDigits);
  object["cost"] = cost_json(figures.cost, currency);
  add_activity(object, figures);
}

Json total_json(const billing::Figures& total, const Currency& currency) {
  return {{"gpu_hours", rounded(total.gpu_hours, kHourDigits)},
          {"busy_gpu_hours", rounded(total.busy_gpu_hours, kHourDigits)},
          {"cost", cost_json(total.cost, currency)},
          {"estimated_gpu_hours", rounded(total.estimated_gpu_hours, kHourDigits)}};
}

Json opening(const billing::Scope& scope) {
  Json window = interval_json(scope.window);
  window["snapshot"] = scope.snapshot;
  window["covered"] = rounded(scope.covered, kShareDigits);
  window["complete"] = scope.complete();
  window["uncovered"] = Json::array();
  for (const Interval gap : scope.uncovered) {
    window["uncovered"].push_back(interval_json(gap));
  }
  window["timezone"] = scope.calendar.zone_name();
  return {{"window", window}, {"currency", scope.currency.code}};
}

Json finished(Json document, const billing::Scope& scope, const ViewOptions& options) {
  document["warnings"] = scope.warnings;
  document["basis"] = records::name_of(scope.basis);
  document["filter"] = text_or_null(scope.filter_note);
  document["price_note"] = text_or_null(scope.price_note);
  document["simulated"] = options.simulated;
  return document;
}

Json row_json(const billing::Row& row, const billing::Bill& bill) {
  Json object = {{"kind", records::name_of(row.kind)}, {"key", Json::object()}};
  for (std::size_t field = 0; field < bill.by.size(); ++field) {
    if (row.key[field]) object["key"][bill.by[field]] = *row.key[field];
  }
  add_figures(object, row.figures, bill.scope.currency);
  return object;
}

Json stretch_json(const billing::Stretch& stretch, const Currency& currency) {
  const records::Line& line = *stretch.line;
  Json object = interval_json(stretch.interval);
  object["kind"] = records::name_of(line.kind);
  for (const auto& [name, value] : identity_of(line)) {
    object[name] = text_or_null(value);
  }
  object["team"] = stretch.team;
  object["team_reason"] = text_or_null(stretch.team_reason);
  object["evidence"] = records::name_of(line.evidence);
  object["rule"] = records::name_of(line.rule);
  object["rule_explanation"] = records::explanation_of(line.rule);
  object["estimated"] = line.estimated;
  object["share"] = rounded(stretch.share, kShareDigits);
  object["price"] = nullptr;
  if (stretch.price) object["price"] = price_decimal(*stretch.price, currency, kPriceDigits);
  object["price_reason"] = text_or_null(stretch.price_reason);
  add_figures(object, stretch.figures, currency);
  return object;
}

}  // namespace

Json bill_document(const billing::Bill& bill, const ViewOptions& options) {
  Json total = total_json(bill.total, bill.scope.currency);
  total["held_gpu_hours"] = rounded(bill.held_gpu_hours, kHourDigits);
  total["held_cost"] = cost_json(bill.held_cost, bill.scope.currency);
  add_activity(total, bill.total);
  Json rows = Json::array();
  for (const billing::Row& row : bill.rows) {
    rows.push_back(row_json(row, bill));
  }

  Json document = opening(bill.scope);
  document["gpus"] = bill.gpus;
  document["total"] = std::move(total);
  document["rows"] = std::move(rows);
  return finished(std::move(document), bill.scope, options);
}

Json explanation_document(const billing::Explanation& explanation, const ViewOptions& options) {
  const Currency& currency = explanation.scope.currency;
  Json total = total_json(explanation.total, currency);
  add_activity(total, explanation.total);
  Json stretches = Json::array();
  for (const billing::Stretch& stretch : explanation.stretches) {
    stretches.push_back(stretch_json(stretch, currency));
  }

  Json document = opening(explanation.scope);
  document["subject"] = explanation.subject;
  document["total"] = std::move(total);
  document["stretches"] = std::move(stretches);
  return finished(std::move(document), explanation.scope, options);
}

std::string bill_json(const billing::Bill& bill, const ViewOptions& options) {
  return dumped(bill_document(bill, options));
}

std::string explanation_json(const billing::Explanation& explanation, const ViewOptions& options) {
  return dumped(explanation_document(explanation, options));
}

}  // namespace gputally::queries
