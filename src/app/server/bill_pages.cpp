#include <algorithm>
#include <map>
#include <set>

#include "account/billing/grouping.h"
#include "app/queries/bill_charts.h"
#include "app/queries/bill_views.h"
#include "app/queries/explanation_views.h"
#include "app/queries/page_parts.h"
#include "app/queries/report.h"
#include "app/server/narrowing.h"
#include "app/server/pages.h"
#include "app/server/results.h"
#include "base/core/spelling.h"
#include "base/core/text.h"
#include "base/render/numbers.h"

namespace gputally::server {
namespace {

using render::Table;

constexpr std::size_t kMostBars = 20;
constexpr std::size_t kMostRows = 2000;

// From a team, namespace, workload or pod in a bill's table to its own page.
class BillLinks {
 public:
  BillLinks(const billing::Bill& bill, const Query& query)
      : carried_(query.only(kCarried)), team_(query.get("team")) {
    for (const billing::Row& row : bill.rows) {
      for (std::size_t field = 0; field < bill.by.size(); ++field) {
        if (row.key[field]) names_[bill.by[field]].insert(*row.key[field]);
      }
    }
  }

  std::string operator()(const Table& table, const Table::Row& row, std::size_t column) const {
    const std::string field = lower_case(table.columns[column].title);
    const std::string& name = row.cells[column];
    // The same column also has captions, such as "free" and "Total".
    if (!names_.contains(field) || !names_.at(field).contains(name)) return {};
    if (field == "team") return carried_.with("team", literal_glob(name)).url("/team");

    // A namespace may be shared by several teams.
    const std::string own_team = cell(table, row, "Team");
    const std::string team = own_team.empty() ? team_ : literal_glob(own_team);
    const Query within = team.empty() ? carried_ : carried_.with("team", team);
    if (field == "namespace") return within.with("namespace", literal_glob(name)).url("/team");
    if (field != "workload" && field != "pod") return {};
    return carried_.with("namespace", cell(table, row, "Namespace"))
        .with(field, name)
        .url("/workload");
  }

 private:
  static std::string cell(const Table& table, const Table::Row& row, std::string_view title) {
    const auto column = std::ranges::find(table.columns, title, &Table::Column::title);
    return column == table.columns.end() ? "" : row.cells[column - table.columns.begin()];
  }

  Query carried_;
  std::string team_;
  std::map<std::string, std::set<std::string>> names_;
};

Asking by_default(Asking asking, const std::string& fields) {
  if (!asking.query.has("by")) asking.query = asking.query.with("by", fields);
  return asking;
}

bool wants_page(const Asking& asking) {
  return !asking.query.has("format");
}

Result<Document> bill_page(const Asking& asking, const std::string& heading) {
  if (!wants_page(asking)) return report(asking);
  const auto [pricing, flags] = TRY(bill_flags(asking));
  const cli::Usage usage = TRY(asking.open(pricing));
  const billing::Bill bill = TRY(read_bill(asking, usage, flags.bill_request(usage)));
  return Document{queries::bill_page(bill, usage.view_options(), {},
                                     {.heading = heading, .links = BillLinks(bill, asking.query)}),
                  "html"};
}

// `bill` is by team first.
render::Markup team_bars(const billing::Bill& bill) {
  const bool priced = queries::is_priced(bill);
  std::map<std::string, double> sums;
  for (const billing::Row& row : bill.rows) {
    if (!row.key[0]) continue;
    sums[*row.key[0]] += priced ? row.figures.cost->approximate() : row.figures.gpu_hours;
  }
  std::vector<render::Bar> bars;
  bars.reserve(sums.size());
  for (const auto& [team, sum] : sums) {
    const std::string unit = priced ? bill.scope.currency.code : "GPU-hours";
    bars.push_back({team, "medium", sum, render::number(sum, 0) + " " + unit});
  }
  std::ranges::stable_sort(bars, std::greater(), &render::Bar::value);
  bars.resize(std::min(bars.size(), kMostBars));
  return render::to_html(bars);
}

}  // namespace

Result<Document> overview_page(const Asking& asking) {
  return bill_page(by_default(asking, asking.viewer.reads_all ? "team" : "workload"), "GPU bill");
}

Result<Document> team_page(const Asking& asking) {
  const Names namespaces = asking.query.list("namespace");
  const Names teams = asking.query.list("team");
  std::string heading = "Workloads";
  if (!teams.empty()) heading = "Team " + list_names(teams);
  if (!namespaces.empty()) heading = "Namespace " + list_names(namespaces);
  return bill_page(by_default(asking, "workload"), heading);
}

Result<Document> teams_page(const Asking& asking) {
  const Asking by_team = by_default(asking, "team,namespace");
  if (!wants_page(asking)) return report(by_team);
  const auto [pricing, flags] = TRY(bill_flags(by_team));
  const cli::Usage usage = TRY(asking.open(pricing));
  billing::BillRequest request = flags.bill_request(usage);
  request.trend = false;
  const billing::Bill bill = TRY(read_bill(asking, usage, request));
  const Table table = queries::bill_table(bill, kMostRows);
  return page_of(
      {.notices = queries::notices_html(bill.scope, usage.view_options()),
       .heading = "Teams",
       .subheading = queries::window_words(bill.scope),
       .parts = {{"What each holds",
                  "A team pays for what it holds, whether or not anything runs on it.",
                  team_bars(bill)},
                 {"By namespace", "Follow a name to its workloads, and those to their pods.",
                  render::to_html(table, BillLinks(bill, asking.query))}},
       .warnings = queries::warnings_html(bill.scope)});
}

Result<Document> workload_page(const Asking& asking) {
  const std::string name_space = asking.query.get("namespace");
  const std::string workload = asking.query.get("workload");
  const std::string pod = asking.query.get("pod");
  if (name_space.empty() || (workload.empty() && pod.empty())) {
    return bad_input("this page needs a namespace, and a workload or a pod",
                     "Follow a link from Teams.");
  }
  const auto [pricing, flags] = TRY(bill_flags(asking));
  cli::Usage usage = TRY(asking.open(pricing));
  usage.source = narrowed(std::move(usage.source), [&](const records::Pod& one, Instant /*time*/) {
    const bool is_named = pod.empty() || one.name == pod;
    return one.name_space == name_space && is_named &&
           (workload.empty() || billing::workload_of(one) == workload ||
            one.workload_name == workload);
  });

  const std::string subject = name_space + "/" + (pod.empty() ? workload : pod);
  billing::BillRequest request = flags.bill_request(usage);
  request.by = {"namespace", "workload", "pod"};
  request.namespaces = {literal_glob(name_space)};
  billing::Bill bill = TRY(read_bill(asking, usage, request));
  if (bill.rows.empty()) {
    return bad_input(subject + " held no GPU in this window", "Choose another window.");
  }
  bill.scope.filter_note = subject;
  billing::Explanation explanation = TRY(queries::explain(
      *usage.source,
      {.window = usage.window, .basis = usage.basis, .name_space = request.namespaces[0]},
      usage.tariff, asking.listeners()));
  explanation.subject = explanation.scope.filter_note = subject;
  forget_missing_labels(bill.scope);
  forget_missing_labels(explanation.scope);
  if (!wants_page(asking)) {
    const bool as_csv = flags.output.format() == queries::Format::csv;
    return Document{
        queries::view(explanation, as_csv ? queries::Format::csv : queries::Format::json,
                      usage.view_options()),
        as_csv ? "csv" : "json"};
  }
  const queries::BillExtras extras{.heading = pod.empty() ? workload : "Pod " + pod,
                                   .links = BillLinks(bill, asking.query)};
  return Document{queries::bill_page(bill, usage.view_options(),
                                     queries::explanation_section(explanation), extras),
                  "html"};
}

}  // namespace gputally::server
