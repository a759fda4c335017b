#include "account/attribution/tenure.h"

namespace gputally::attribution {

const TenureBook::NodeRef& TenureBook::node_record(const telemetry::NodeIdentity* identity,
                                                   std::size_t cards) {
  NodeRef& known = nodes_[{identity, cards}];
  if (known) return known;
  records::Node node{.cluster = cluster_.name,
                     .name = std::string(node_.name),
                     .cards = static_cast<int>(cards),
                     .unmatched = node_.unmatched};
  if (identity != nullptr) {
    node.provider_id = identity->provider_id;
    node.labels = identity->labels;
  }
  return known = std::make_shared<const records::Node>(std::move(node));
}

const TenureBook::CardRef& TenureBook::card_record(const CardMoment& card, std::size_t position) {
  if (card.history != nullptr) return card.history->card;
  CardRef& known = inferred_cards_[{position, card.model}];
  if (known) return known;
  return known = std::make_shared<const records::Card>(records::Card{
             .model = model_name(card.model), .ordinal = static_cast<int>(position) + 1});
}

void TenureBook::enter(Interval time, const NodeMoment& moment,
                       const telemetry::NodeIdentity* identity, std::span<const Part> parts) {
  const NodeRef& node = node_record(identity, moment.cards.size());
  for (const Part& part : parts) {
    if (part.pod.empty()) {
      enter_part(time, moment, node, part, nullptr);
      continue;
    }
    // A pod whose labels change becomes another line.
    for (const auto& [lasts, pod] : spans_from(cluster_.pods.at(part.pod).profile, time.start)) {
      if (lasts.start >= time.end) break;
      enter_part(time.clipped(lasts), moment, node, part, pod);
    }
  }
}

void TenureBook::enter_part(Interval time, const NodeMoment& moment, const NodeRef& node,
                            const Part& part, const telemetry::PodRef& pod) {
  const CardMoment& card_moment = moment.cards[part.card];
  const CardRef& card = card_record(card_moment, part.card);
  const telemetry::UnitHistory* unit = part.unit != nullptr ? part.unit->history : nullptr;
  const Grounds& grounds = part.grounds;
  const auto [position, is_new] =
      positions_.try_emplace({card.get(), unit, node.get(), pod.get(), grounds}, tenures_.size());
  if (is_new) {
    records::Line line{.card = card,
                       .node = node,
                       .pod = pod,
                       .mig_profile = std::string(unit != nullptr ? unit->profile : ""),
                       .kind = grounds.kind,
                       .evidence = grounds.evidence,
                       .rule = grounds.rule,
                       .estimated = grounds.estimated,
                       .exclusive = grounds.exclusive};
    tenures_.push_back({.line = std::make_shared<const records::Line>(std::move(line)),
                        .card = card_moment.history,
                        .unit = unit});
  }
  append(tenures_[position->second].shares, time, part.shares);
}

}  // namespace gputally::attribution
