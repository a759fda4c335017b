#include "app/server/metrics.h"

#include <algorithm>
#include <vector>

#include "account/billing/grouping.h"
#include "app/server/live.h"
#include "base/core/text.h"
#include "io/listener/exposition.h"

namespace gputally::server {
namespace {

using listener::Exposition;
using listener::Metric;

constexpr std::size_t kMostPods = 5000;

constexpr Metric kPodCards{"pod_cards", "The cards' worth that the pod has."};
constexpr Metric kPodCost{"pod_cost_per_hour", "What that costs."};
constexpr Metric kPodBusy{"pod_busy_ratio", "How busy the pod's cards were, over an hour at most."};
constexpr Metric kFolded{"pods_folded", "Pods past the limit, which are summed as (other)."};
constexpr Metric kCards{"cards", "The fleet, by line of the bill."};
constexpr Metric kCost{"cost_per_hour", "What the fleet costs, by line of the bill."};
constexpr Metric kSpent{"team_month_cost", "What the team has spent this month."};
constexpr Metric kProjected{"team_month_projected_cost", "What it will have spent by its end."};
constexpr Metric kBudget{"team_budget", "The team's budget for this month."};
constexpr Metric kDataEnd{"data_timestamp_seconds", "When the ledger's data ends."};
constexpr Metric kCollections{"collections_total", "Rounds of collecting.", "counter"};
constexpr Metric kRequests{"http_requests_total", "Requests that were answered.", "counter"};
constexpr Metric kConfigOk{"config_ok", "0 while a bad edit of a file is being ignored."};
constexpr Metric kBuild{"build_info", "The server's version."};

// Prometheus drops a whole scrape for one value that is not UTF-8.
std::string label(std::string_view name, std::string_view value) {
  return listener::label(name, printable(value));
}

std::optional<double> approximate(std::optional<Money> money) {
  return money ? std::optional(money->approximate()) : std::nullopt;
}

struct Sum {
  double cards = 0;
  std::optional<double> cost = 0;
  double measured_cards = 0;
  double busy_cards = 0;

  void add(const Holding& holding) {
    cards += holding.share;
    cost = cost && holding.per_hour ? std::optional(*cost + holding.per_hour->approximate())
                                    : std::nullopt;
    measured_cards += holding.busy ? holding.share : 0;
    busy_cards += holding.busy.value_or(0) * holding.share;
  }
};

std::string line_labels(const Holding& holding) {
  return label("cluster", holding.line->node->cluster) + label("model", holding.model) +
         label("kind", name_of(holding.line->kind));
}

std::string pod_labels(const Holding& holding) {
  const records::Pod& pod = *holding.line->pod;
  return line_labels(holding) + label("namespace", pod.name_space) + label("pod", pod.name) +
         label("workload", billing::workload_of(pod)) + label("team", holding.team);
}

void add_pods(Exposition& page, const std::vector<Holding>& holdings) {
  std::map<std::string, Sum> pods;
  for (const Holding& holding : holdings) {
    if (holding.line->pod) pods[pod_labels(holding)].add(holding);
  }
  std::vector<std::pair<double, std::string>> by_size;
  by_size.reserve(pods.size());
  for (const auto& [labels, sum] : pods) {
    by_size.emplace_back(-sum.cards, labels);
  }
  std::ranges::sort(by_size);
  for (std::size_t i = kMostPods; i < by_size.size(); ++i) {
    pods.erase(by_size[i].second);
  }
  page.add(kFolded, "", static_cast<double>(by_size.size() - pods.size()));
  for (const Holding& holding : holdings) {
    if (!holding.line->pod || pods.contains(pod_labels(holding))) continue;
    pods[line_labels(holding) + label("pod", "(other)")].add(holding);
  }
  for (const auto& [labels, sum] : pods) {
    page.add(kPodCards, labels, sum.cards);
    page.add(kPodCost, labels, sum.cost);
    if (sum.measured_cards > 0) page.add(kPodBusy, labels, sum.busy_cards / sum.measured_cards);
  }
}

void add_lines(Exposition& page, const std::vector<Holding>& holdings) {
  std::map<std::string, Sum> lines;
  for (const Holding& holding : holdings) {
    lines[line_labels(holding)].add(holding);
  }
  for (const auto& [labels, sum] : lines) {
    page.add(kCards, labels, sum.cards);
    page.add(kCost, labels, sum.cost);
  }
}

Result<void> add_budgets(Exposition& page, const Asking& asking) {
  const cli::Usage usage = TRY(asking.open(asking.options.pricing));
  if (usage.tariff.budgets.empty()) return {};
  const Result<chargeback::Account> account = month_so_far(asking, usage);
  // With nothing of this month in the ledger, what was spent is unknown.
  if (!account && account.error().kind == Error::Kind::bad_input) return {};
  for (const chargeback::BudgetState& budget : TRY(account).budgets) {
    const std::string team = label("team", budget.team);
    page.add(kBudget, team, budget.amount.approximate());
    page.add(kSpent, team, approximate(budget.spent));
    page.add(kProjected, team, approximate(budget.projected));
  }
  return {};
}

}  // namespace

Result<Document> fleet_metrics(const Asking& asking) {
  Exposition page;
  const DataEnds ends = TRY(data_ends(asking.options.ledger));
  for (const auto& [cluster, end] : ends) {
    page.add(kDataEnd, label("cluster", cluster), static_cast<double>(unix_ms(end)) / 1000);
  }
  const cli::Usage whole = TRY(asking.open_whole(asking.options.pricing));
  const std::vector<Holding> holdings = TRY(holdings_now(asking, whole, ends));
  add_pods(page, holdings);
  add_lines(page, holdings);
  TRY(add_budgets(page, asking));
  return Document{page.text(), "metrics"};
}

void Counters::count_request(const std::string& route, unsigned status) {
  const std::scoped_lock lock(mutex_);
  ++requests_[{route, status}];
}

void Counters::count_collection(bool succeeded) {
  const std::scoped_lock lock(mutex_);
  ++(succeeded ? collections_ : failed_collections_);
  collecting_fails_ = !succeeded;
}

std::string Counters::metrics(bool config_ok) const {
  const std::scoped_lock lock(mutex_);
  Exposition page;
  for (const auto& [key, count] : requests_) {
    page.add(kRequests, label("route", key.first) + label("code", std::to_string(key.second)),
             count);
  }
  page.add(kCollections, label("result", "ok"), collections_);
  page.add(kCollections, label("result", "failed"), failed_collections_);
  page.add(kConfigOk, "", config_ok ? 1 : 0);
  page.add(kBuild, label("version", GPUTALLY_VERSION), 1);
  return page.text();
}

}  // namespace gputally::server
