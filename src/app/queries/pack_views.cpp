#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "app/queries/json_parts.h"
#include "app/queries/pack.h"
#include "base/core/spelling.h"
#include "base/render/numbers.h"
#include "base/render/table.h"

namespace gputally::queries {
namespace {

using Content = render::Table::Content;
using packing::Packing;
using packing::Placement;
using packing::Problem;
using render::counted;

// What the placed pods would hold if none shared a card.
std::int64_t dedicated_cards(const Packing& packing) {
  std::int64_t cards = 0;
  for (const Placement& placement : packing.placements)
    cards += std::ssize(placement.cards);
  return cards;
}

std::int64_t offered_cards(const Problem& problem, const Packing& packing) {
  std::int64_t cards = 0;
  for (const packing::Node& node : problem.nodes)
    cards += node.cards;
  return problem.nodes.empty() ? packing.cards : cards;
}

double allocated_share(const Problem& problem, const Packing& packing) {
  const auto offered = static_cast<double>(offered_cards(problem, packing));
  return offered == 0 ? 0 : std::min(1.0, packing.allocated_cards / offered);
}

std::vector<std::string> names_of(const Problem& problem, const std::vector<std::size_t>& pods) {
  std::vector<std::string> names;
  names.reserve(pods.size());
  for (const std::size_t pod : pods)
    names.push_back(problem.pods[pod].name);
  return names;
}

Json placement_json(const Problem& problem, const Placement& placement) {
  const packing::Pod& pod = problem.pods[placement.pod];
  Json entry{{"pod", pod.name},
             {"cards", placement.cards},
             {"node", placement.node ? Json(problem.nodes[*placement.node].name) : Json()}};
  if (placement.mig_start) {
    entry["mig_profile"] = pod.mig_profile;
    entry["mig_start"] = *placement.mig_start;
  }
  return entry;
}

std::string json_of(const PackInput& input, const Packing& packing) {
  const Problem& problem = input.problem;
  const auto with_nodes = [&](std::int64_t count) {
    return problem.nodes.empty() ? Json() : Json(count);
  };
  Json document{{"cards", packing.cards},
                {"lower_bound", packing.lower_bound},
                {"nodes", with_nodes(packing.nodes)},
                {"nodes_lower_bound", with_nodes(packing.nodes_lower_bound)},
                {"optimal", packing.optimal},
                {"dedicated_cards", dedicated_cards(packing)},
                {"allocated", std::round(allocated_share(problem, packing) * 1e6) / 1e6},
                {"assumptions", input.assumptions},
                {"unplaced", names_of(problem, packing.unplaced)}};
  Json& placements = document["placements"] = Json::array();
  for (const Placement& placement : packing.placements) {
    placements.push_back(placement_json(problem, placement));
  }
  return dumped(document);
}

std::string node_name(const Problem& problem, const Placement& placement) {
  return placement.node ? problem.nodes[*placement.node].name : "";
}

std::string csv_of(const Problem& problem, const Packing& packing) {
  render::Table table{.columns = {{"pod"},
                                  {"placed"},
                                  {"node"},
                                  {"cards", Content::number},
                                  {"mig_start", Content::number}}};
  for (const packing::Pod& pod : problem.pods) {
    table.rows.push_back({{pod.name, "false", "", "", ""}});
  }
  for (const Placement& placement : packing.placements) {
    std::string cards;
    for (const int card : placement.cards)
      cards += (cards.empty() ? "" : "|") + std::to_string(card);
    table.rows[placement.pod].cells = {
        problem.pods[placement.pod].name, "true", node_name(problem, placement), cards,
        placement.mig_start ? std::to_string(*placement.mig_start) : ""};
  }
  return render::to_csv(table);
}

std::string beside_bound(std::int64_t count, std::int64_t bound, std::string_view noun) {
  return fmt::format("{} (lower bound {})", counted(count, noun),
                     render::number(static_cast<double>(bound), 0));
}

std::string summary_text(const Problem& problem, const Packing& packing) {
  std::string room = beside_bound(packing.cards, packing.lower_bound, "card");
  if (!problem.nodes.empty()) {
    room += " and " + beside_bound(packing.nodes, packing.nodes_lower_bound, "node");
  }
  return render::wrap(
             fmt::format("{} on {}.", counted(std::ssize(packing.placements), "pod"), room)) +
         render::wrap(fmt::format(
             "Without sharing: {}. Allocated: {} of {}. {}",
             counted(dedicated_cards(packing), "card"),
             render::percent(allocated_share(problem, packing), 2),
             counted(offered_cards(problem, packing), "card"),
             packing.optimal ? "No packing is better." : "A better packing is not ruled out."));
}

std::string unplaced_text(const Problem& problem, const Packing& packing) {
  const auto line = [&](const std::vector<std::size_t>& pods, std::string_view reason) {
    if (pods.empty()) return std::string();
    return render::wrap(fmt::format("{} {}: {}.", counted(std::ssize(pods), "pod"), reason,
                                    list_names(names_of(problem, pods))),
                        "Unplaced: ");
  };
  std::vector<std::size_t> crowded_out;
  std::ranges::set_difference(packing.unplaced, packing.misfits, std::back_inserter(crowded_out));
  return line(packing.misfits, fmt::format("with a size, model or MIG profile that no {} offers",
                                           problem.nodes.empty() ? "card" : "node")) +
         line(crowded_out, "for which no room was left");
}

std::string placements_text(const Problem& problem, const Packing& packing) {
  constexpr std::size_t kRowsShown = 50;
  // By first card, with the pods that have none at the end.
  std::multimap<std::tuple<bool, int, int>, const Placement*> ordered;
  for (const Placement& placement : packing.placements) {
    const int card = placement.cards.empty() ? 0 : placement.cards.front();
    ordered.emplace(std::tuple(placement.cards.empty(), card, placement.mig_start.value_or(0)),
                    &placement);
  }
  render::Table table{.columns = {{"Cards", Content::number}, {"Pod"}}};
  if (!problem.nodes.empty()) table.columns.push_back({"Node"});
  for (const auto& [place, placement] : ordered) {
    if (table.rows.size() == kRowsShown) break;
    const packing::Pod& pod = problem.pods[placement->pod];
    const std::vector<int>& cards = placement->cards;
    std::vector<std::string> cells{cards.empty() ? "none" : std::to_string(cards.front()),
                                   pod.name};
    if (cards.size() > 1) cells[0] += fmt::format("-{}", cards.back());
    if (placement->mig_start) {
      cells[1] += fmt::format(" ({} at slot {})", pod.mig_profile, *placement->mig_start);
    }
    if (placement->node) cells.push_back(node_name(problem, *placement));
    table.rows.push_back({std::move(cells)});
  }
  if (table.rows.empty()) return {};
  std::string text = "\n" + render::to_text(table);
  if (ordered.size() > kRowsShown) {
    text += fmt::format("and {} more, which --format csv or json lists\n",
                        render::number(static_cast<double>(ordered.size() - kRowsShown), 0));
  }
  return text;
}

}  // namespace

std::string view(const PackInput& input, const Packing& packing, Format format) {
  const Problem& problem = input.problem;
  if (format == Format::json) return json_of(input, packing);
  if (format == Format::csv) return csv_of(problem, packing);
  std::string text = summary_text(problem, packing) + unplaced_text(problem, packing);
  for (const std::string& assumption : input.assumptions)
    text += render::wrap(assumption);
  return text + placements_text(problem, packing);
}

}  // namespace gputally::queries
