#include "app/month_end/fleet_reading.h"

#include "app/queries/masking.h"
#include "app/queries/overheard.h"
#include "app/queries/report.h"
#include "app/queries/waste.h"

namespace gputally::month_end {
namespace {

chargeback::Sheet sheet_of(billing::Items items, const queries::Masking* masking) {
  chargeback::Sheet sheet{.fields = std::move(items.fields)};
  sheet.entries.reserve(items.items.size());
  for (billing::Item& item : items.items) {
    for (std::size_t field = 0; masking != nullptr && field < sheet.fields.size(); ++field) {
      if (!sheet.fields[field].starts_with("label:")) continue;
      item.key[field] = masking->mask().text(item.key[field]);
    }
    sheet.entries.push_back({std::move(item)});
  }
  return sheet;
}

// The evidence stays behind, as it may name a neighbour. So does a finding with several owners,
// since `owner` is then no team's name.
std::vector<chargeback::Finding> findings_of(const waste::Report& report) {
  std::vector<chargeback::Finding> findings;
  for (const waste::Finding& finding : report.findings) {
    const waste::Workload& workload = finding.workload;
    std::string name = workload.name.empty() ? finding.model : workload.name;
    if (!workload.kind.empty()) name.insert(0, workload.kind + "/");
    findings.push_back({.team = finding.owner,
                        .kind = std::string(waste::name_of(finding.kind)),
                        .name_space = workload.name_space,
                        .workload = std::move(name),
                        .summary = finding.summary,
                        .action = finding.action,
                        .cost = finding.cost});
  }
  return findings;
}

}  // namespace

Result<FleetReading> read_fleet(const queries::UsageSource& source, FleetRequest request,
                                const billing::Tariff& tariff,
                                const queries::Listeners& listeners) {
  billing::BillRequest& bill = request.bill;
  bill.snapshot = source.facts().snapshot;
  TRY(billing::check_window(bill.window));
  const auto rows = TRY(billing::Grouping::parse(bill.by, tariff.pools.label));
  billing::ItemBuilder items(bill, rows, request.grain, tariff);
  auto stretches = TRY(billing::ExplanationBuilder::create(
      {.window = bill.window, .basis = bill.basis, .name_space = "*"}, tariff));
  const queries::Overheard overheard(source, [&](const records::Period& period) -> Result<void> {
    if (request.stretches) TRY(stretches.add(period));
    return items.add(period);
  });

  FleetReading reading;
  chargeback::Account& account = reading.account;
  if (request.waste) {
    queries::BillAndWaste both =
        TRY(queries::report_with_waste(overheard, bill, *request.waste, tariff, listeners));
    account.bill = std::move(both.bill);
    account.findings = findings_of(both.waste);
    account.looked_for_waste = true;
    reading.waste = std::move(both.waste);
  } else {
    account.bill = TRY(queries::report(overheard, bill, tariff, listeners));
  }
  account.bill.rows.clear();
  account.simulated = source.facts().simulated;
  account.source = source.facts().description;
  account.sheet = sheet_of(TRY(items.finish()), source.facts().masking.get());
  if (request.stretches && account.bill.held_gpu_hours > 0) {
    reading.stretches = TRY(stretches.finish()).stretches;
  }
  return reading;
}

}  // namespace gputally::month_end
