#include "app/queries/waste.h"

#include "app/queries/masking.h"
#include "app/queries/overheard.h"
#include "app/queries/report.h"

namespace gputally::queries {
namespace {

void ask_for_minutes(records::UsageRequest& request) {
  if (request.detail < records::Detail::signals) request.profile_from_busy = waste::kVeryBusy;
  request.detail = records::Detail::minutes;
}

}  // namespace

// Hashes can be compared but not matched, so only whole names and "*" still describe a workload.
std::vector<config::Model> masked_models(const std::vector<config::Model>& models, const Mask& mask,
                                         std::vector<std::string>& warnings) {
  const auto is_glob = [](const std::string& name) {
    return name.find_first_of("*?[\\") != std::string::npos;
  };
  std::vector<config::Model> masked;
  for (config::Model model : models) {
    const bool any_workload = model.workload == "*";
    const bool any_namespace = model.name_space == "*" && any_workload;
    if ((is_glob(model.name_space) && !any_namespace) ||
        (is_glob(model.workload) && !any_workload)) {
      warnings.push_back(model.place +
                         ": with --mask this model's glob matches nothing, so it was not used and "
                         "findings may be missed. Write NAMESPACE/NAME or NAMESPACE/*.");
      continue;
    }
    if (!any_namespace) model.name_space = mask.name_space(model.name_space);
    if (!any_workload && !Mask::is_masked(model.workload)) {
      model.workload = mask.text(model.name_space + "/" + model.workload);
    }
    model.base = mask.text(model.base);
    masked.push_back(std::move(model));
  }
  return masked;
}

bool is_about_billing(const std::string& warning) {
  return warning.starts_with("No team rule matches") || warning.contains("--basis max");
}

Result<BillAndWaste> report_with_waste(const UsageSource& source, billing::BillRequest bill,
                                       waste::Request request, const billing::Tariff& tariff,
                                       const Listeners& listeners) {
  std::vector<std::string> warnings;
  if (const auto& masking = source.facts().masking) {
    request.models = masked_models(request.models, masking->mask(), warnings);
  }
  waste::Analyst analyst = TRY(waste::Analyst::create(std::move(request), tariff));
  const auto analyse = [&](const records::Period& period) -> Result<void> {
    analyst.add(period);
    return {};
  };
  const Overheard overheard(source, analyse, ask_for_minutes);
  BillAndWaste both;
  both.bill = TRY(report(overheard, std::move(bill), tariff, listeners));

  billing::Scope scope = both.bill.scope;
  scope.warnings = std::move(warnings);
  both.waste = TRY(analyst.finish(std::move(scope)));
  for (const std::string& warning : both.waste.scope.warnings) {
    both.bill.scope.warnings.push_back(warning);
  }
  return both;
}

Result<waste::Report> waste(const UsageSource& source, waste::Request request,
                            const billing::Tariff& tariff, const Listeners& listeners) {
  if (source.facts().snapshot) {
    return bad_input(
        source.facts().description +
            ": a snapshot has no history, so it cannot show what is idle or needed at a peak",
        "Use --prometheus, --ledger or a file with samples over time. `gputally report` can bill "
        "a snapshot.");
  }
  billing::BillRequest bill{.window = request.window, .basis = request.basis, .by = {"cluster"}};
  BillAndWaste both =
      TRY(report_with_waste(source, std::move(bill), std::move(request), tariff, listeners));
  std::erase_if(both.bill.scope.warnings, is_about_billing);
  both.waste.scope.warnings = std::move(both.bill.scope.warnings);
  return std::move(both.waste);
}

}  // namespace gputally::queries
