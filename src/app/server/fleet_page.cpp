#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "account/billing/grouping.h"
#include "account/billing/labels.h"
#include "app/queries/page_parts.h"
#include "app/server/live.h"
#include "app/server/pages.h"
#include "app/server/results.h"
#include "base/core/gpu_catalogue.h"
#include "base/render/charts.h"
#include "base/render/links.h"
#include "base/render/numbers.h"

namespace gputally::server {
namespace {

using render::Table;
using Holdings = std::span<const Holding>;
using enum Table::Content;

constexpr std::size_t kMostRows = 2000;

// In the order of the map's states.
enum State : std::uint8_t { working, idle, unmeasured, trespassed, unheld, unobserved };

struct Sum {
  double cards = 0;
  double held = 0;
  std::optional<double> stranded_bytes;
  std::optional<Money> per_hour = Money{};
};

Sum sum_of(Holdings holdings) {
  Sum sum;
  for (const Holding& one : holdings) {
    sum.cards += one.share;
    if (one.line->pod) sum.held += one.share;
    if (one.stranded_bytes)
      sum.stranded_bytes = sum.stranded_bytes.value_or(0) + *one.stranded_bytes;
    if (!one.per_hour) sum.per_hour.reset();
    if (sum.per_hour) sum.per_hour->nanos += one.per_hour->nanos;
  }
  return sum;
}

// The runs of neighbours that have the same name.
std::vector<Holdings> runs_of(Holdings holdings, std::string (*name_of)(const Holding&)) {
  std::vector<Holdings> runs;
  while (!holdings.empty()) {
    const std::string name = name_of(holdings[0]);
    const auto end =
        std::ranges::find_if(holdings, [&](const auto& one) { return name_of(one) != name; });
    runs.emplace_back(holdings.begin(), end);
    holdings = {end, holdings.end()};
  }
  return runs;
}

std::string node_of(const Holding& holding) {
  const records::Node& node = *holding.line->node;
  const std::string name = node.name.empty() ? "unnamed node" : node.name;
  return node.cluster == "default" ? name : node.cluster + "/" + name;
}

std::string card_of(const Holding& holding) {
  const records::Card& card = *holding.line->card;
  if (card.uuid.empty()) return fmt::format("inferred {}", card.ordinal);
  return card.index.empty() ? card.uuid : card.index;
}

std::string holder_of(const Holding& holding) {
  const auto& pod = holding.line->pod;
  return pod ? pod->name_space + "/" + pod->name : "";
}

std::optional<double> in_gib(std::optional<double> bytes) {
  return bytes ? std::optional(*bytes / kGiB) : std::nullopt;
}

State state_of(Holdings card) {
  const auto has = [&](records::Kind kind) {
    return std::ranges::any_of(card, [&](const Holding& one) { return one.line->kind == kind; });
  };
  if (has(records::Kind::trespass) || has(records::Kind::unattributed)) return trespassed;
  if (!has(records::Kind::held)) return has(records::Kind::unknown) ? unobserved : unheld;
  const std::optional<double> busy = std::ranges::max(card, {}, &Holding::busy).busy;
  if (!busy) return unmeasured;
  return *busy >= 0.01 ? working : idle;
}

render::Markup map_of(const std::vector<Holdings>& nodes, Instant moment) {
  render::HeatMap map{.states = {{"Held and busy", "medium"},
                                 {"Held, under 1% busy", "attention"},
                                 {"Held, not measured", "grey"},
                                 {"In use by one who was not given it", "c5"},
                                 {"Free", "faint"},
                                 {"Not observed", "hatched"}}};
  for (const Holdings node : nodes) {
    render::HeatMap::Group& group = map.groups.emplace_back(node_of(node[0]), node[0].model);
    for (const Holdings card : runs_of(node, card_of)) {
      std::string name = "Card " + card_of(card[0]);
      for (const Holding& one : card) {
        if (one.line->pod) name += "\n" + holder_of(one);
      }
      group.strips.push_back({std::move(name), {state_of(card)}});
    }
  }
  return render::to_html(map, {.steps = {{moment - kMinute, moment}}});
}

Table node_table(const std::vector<Holdings>& nodes, const Currency& currency) {
  Table table{.columns = {{"Node"},
                          {"Model"},
                          {"Cards", number},
                          {"Held", number},
                          {"Stranded GiB", number},
                          {currency.code + " an hour", number}}};
  for (const Holdings node : nodes) {
    const Sum sum = sum_of(node);
    table.rows.push_back(
        {{node_of(node[0]), node[0].model, render::number(sum.cards, 1),
          render::number(sum.held, 1), render::number(in_gib(sum.stranded_bytes), 1),
          render::amount(sum.per_hour, currency.minor_digits)}});
  }
  return table;
}

render::Markup holders_html(Holdings holdings, const Currency& currency, const Query& query) {
  Table table{.columns = {{"Node"},
                          {"Card", fixed},
                          {"Holder"},
                          {"Team"},
                          {"Share", number},
                          {"Busy", number},
                          {"Used GiB", number},
                          {"Stranded GiB", number},
                          {currency.code + " an hour", number}}};
  for (const Holding& one : holdings.first(std::min(holdings.size(), kMostRows))) {
    const records::Line& line = *one.line;
    std::string holder = holder_of(one);
    if (line.kind != records::Kind::held)
      holder += fmt::format("{}({})", line.pod ? " " : "", name_of(line.kind));
    table.rows.push_back(
        {{node_of(one),
          card_of(one) + (line.mig_profile.empty() ? "" : ", MIG " + line.mig_profile), holder,
          one.team, render::percent(one.share), render::percent(one.busy),
          render::number(in_gib(one.used_bytes), 1), render::number(in_gib(one.stranded_bytes), 1),
          render::amount(one.per_hour, currency.minor_digits)}});
  }
  return render::to_html(table, [&](const Table&, const Table::Row& row, std::size_t column) {
    const auto& pod = holdings[&row - table.rows.data()].line->pod;
    if (!pod || table.columns[column].title != "Holder") return std::string();
    return query.only(kCarried)
        .with("namespace", pod->name_space)
        .with("pod", pod->name)
        .url("/workload");
  });
}

std::string holders_csv(Holdings holdings, const Currency& currency, bool simulated) {
  Table table{.columns = {{"cluster"},
                          {"node"},
                          {"card"},
                          {"model"},
                          {"mig_profile"},
                          {"kind"},
                          {"namespace"},
                          {"workload"},
                          {"pod"},
                          {"team"},
                          {"share", number},
                          {"busy", number},
                          {"used_bytes", number},
                          {"stranded_bytes", number},
                          {"cost_per_hour", number},
                          {"currency"},
                          {"simulated"}}};
  for (const Holding& one : holdings) {
    const records::Line& line = *one.line;
    const records::Pod* pod = line.pod.get();
    table.rows.push_back(
        {{line.node->cluster, line.node->name, card_of(one), one.model, line.mig_profile,
          std::string(name_of(line.kind)), pod != nullptr ? pod->name_space : "",
          pod != nullptr ? billing::workload_of(*pod) : "", pod != nullptr ? pod->name : "",
          one.team, render::plain(one.share, 6), render::plain(one.busy, 4),
          render::plain(one.used_bytes, 0), render::plain(one.stranded_bytes, 0),
          one.per_hour ? to_decimal(*one.per_hour, 6) : "", currency.code,
          simulated ? "true" : "false"}});
  }
  return render::to_csv(table);
}

std::vector<queries::Fact> facts_of(const Sum& sum, const Currency& currency, bool whole_fleet) {
  return {{"Held", render::number(sum.held, 1), "cards",
           whole_fleet ? "of " + render::number(sum.cards, 0) : "by the pods shown"},
          {"Cost", render::amount(sum.per_hour, currency.minor_digits), currency.code, "an hour"},
          {"Stranded memory", render::number(in_gib(sum.stranded_bytes), 0), "GiB",
           "unused, and out of anyone else's reach"}};
}

}  // namespace

Result<Document> fleet_page(const Asking& asking) {
  const auto [pricing, flags] = TRY(bill_flags(asking));
  const cli::Usage whole = TRY(asking.open_whole(pricing));
  const DataEnds ends = TRY(data_ends(asking.options.ledger));
  if (ends.empty())
    return bad_input("there is no fleet to show yet", whole.source->facts().when_empty);
  std::vector<Holding> holdings = TRY(holdings_now(asking, whole, ends));
  const Names nodes_wanted = asking.query.list("node");
  std::erase_if(holdings, [&, &teams = flags.teams](const Holding& one) {
    return (!teams.empty() && (one.team.empty() || !billing::any_glob_matches(teams, one.team))) ||
           (!nodes_wanted.empty() &&
            !billing::any_glob_matches(nodes_wanted, one.line->node->name));
  });

  const Currency& currency = whole.tariff.currency;
  const queries::ViewOptions options = whole.view_options();
  if (flags.output.format() == queries::Format::csv) {
    return Document{holders_csv(holdings, currency, options.simulated), "csv"};
  }
  const Instant moment = *latest(ends);
  const Calendar& calendar = whole.tariff.calendar;
  const std::vector<Holdings> nodes = runs_of(holdings, node_of);
  const std::string cut = holdings.size() > kMostRows
                              ? " These are the first 2,000: name a node, or take the CSV."
                              : "";
  return page_of(
      {.notices = queries::notices_html({.covered = 1}, options),
       .heading = "The fleet now",
       .subheading = queries::local_time(moment, calendar) + " " + calendar.zone_name(),
       .facts = queries::facts_html(facts_of(sum_of(holdings), currency, flags.teams.empty())),
       .parts = {{"Cards", "Each square is one card.", map_of(nodes, moment)},
                 {"Nodes", "", render::to_html(node_table(nodes, currency))},
                 {"Holders",
                  "Busy is the card's or MIG instance's, over the last hour at most. Memory is "
                  "stranded where a sole holder leaves it unused, or every replica is taken." +
                      cut,
                  holders_html(holdings, currency, asking.query)}}});
}

}  // namespace gputally::server
