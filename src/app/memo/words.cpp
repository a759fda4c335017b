#include "app/memo/words.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "base/core/spelling.h"
#include "base/render/numbers.h"
#include "optimise/capacity/verdict.h"

namespace gputally::memo {
namespace {

using capacity::Memo;
using capacity::Pool;
using capacity::Service;
using render::counted;
using Kind = capacity::Verdict::Kind;

// The memo is one page.
constexpr std::size_t kMostServices = 8;
constexpr std::size_t kMostPools = 6;

queries::Fact useful_fact(const Memo& memo) {
  double used = 0;
  int cards = 0;
  int all_cards = 0;
  std::set<std::string> sources;
  for (const Pool& pool : memo.pools) {
    for (const Service& service : pool.services) {
      all_cards += service.cards;
      if (!service.cards_needed) continue;
      used += service.cards * *service.mean_rate / (service.replicas * service.tested->rate);
      cards += service.cards;
      sources.insert(service.tested->stated ? "stated" : "tested");
    }
  }
  if (cards == 0) {
    return {.name = "Useful",
            .value = std::string(render::kUnknown),
            .meaning = "not known",
            .detail = all_cards == 0 ? "no service holds a whole card"
                                     : "it takes traffic and a load test"};
  }
  return {.name = "Useful",
          .value = render::percent(used / cards),
          .meaning = fmt::format("of {} capacity", list_names({sources.begin(), sources.end()})),
          .detail = fmt::format("on {} of the services' {}", cards, counted(all_cards, "card"))};
}

std::string queue_words(const capacity::Queue& queue) {
  if (queue.pods == 0)
    return "No pod was seen waiting for a card. Jobs that Kueue holds back have no pods yet.";
  const auto share = [&](double hours) { return render::percent(hours / queue.hours.total()); };
  const std::string still =
      queue.still_waiting > 0 ? fmt::format(", and {} still", queue.still_waiting) : "";
  return fmt::format(
      "{} waited{}: a median of {}, and {} at most. Of those {} GPU-hours, {} were for a full "
      "pool, "
      "{} for cards on one node, and {} for something else, such as a quota.",
      counted(queue.pods, "pod"), still, format_duration(queue.median),
      format_duration(queue.longest), render::number(queue.hours.total(), 1),
      share(queue.hours.full), share(queue.hours.fragmented), share(queue.hours.other));
}

std::string fragmentation_words(const capacity::Fragmentation& cards) {
  if (cards.free == 0) return "No card is free now.";
  return fmt::format("{} free now, {} on nodes that are in use. One pod could have {} at most.",
                     counted(cards.free, "card"), cards.on_used_nodes, cards.largest_block);
}

std::string doubtful_words(const Pool& pool) {
  if (pool.perhaps_reclaimable > 0) {
    return fmt::format("Busy time or memory suggests {} more, which a load test must confirm.",
                       pool.perhaps_reclaimable);
  }
  return {};
}

std::string batch_words(const capacity::Batch& batch) {
  if (!batch.cards_needed) return batch.proof;
  std::string text = fmt::format("{} can be on time with {}", counted(batch.jobs, "job"),
                                 counted(*batch.cards_needed, "card"));
  if (batch.cards_if_started_at_once > batch.cards_needed) {
    text += fmt::format(", against {} if all started when ready", *batch.cards_if_started_at_once);
  }
  text += fmt::format(". Other work leaves {} at its peak.", batch.cards_left);
  if (batch.above_peak < batch.cards_needed) {
    text += fmt::format(" By using its quieter hours, they add {} to that peak.",
                        counted(batch.above_peak, "card"));
  }
  return batch.proof.empty() ? text : text + " " + batch.proof;
}

std::string growth_words(const capacity::Growth& growth) {
  using Source = capacity::Growth::Source;
  if (growth.source == Source::unknown)
    return "Not known: read two weeks or more with `--last`, or give `--growth`.";
  const std::string rate = render::percent(growth.per_month, 1) + " of today's demand a month";
  if (growth.source == Source::given) return rate + ", as given.";
  return growth.per_month > 0 ? rate + ", measured from week to week."
                              : "No steady rise from week to week.";
}

std::vector<std::string> cells_of(const Service& service) {
  const std::string unknown(render::kUnknown);
  std::string capacity = unknown;
  std::string source = "not tested";
  if (service.tested) {
    capacity = (service.tested->at_least ? "≥" : "") +
               render::number(service.tested->rate * service.replicas, 1);
    source = service.tested->source;
  }
  return {service.name(),
          render::number(service.cards, 0),
          render::number(service.mean_rate, 1),
          render::number(service.peak_rate, 1),
          capacity,
          render::number(service.cards_needed, 0),
          service.queued ? source + "; often queues" : source};
}

std::string request_words(const Memo& memo) {
  const capacity::Purchase& request = *memo.request;
  std::string asked = request.model.empty() ? counted(request.cards, "card")
                                            : fmt::format("{} {}", request.cards, request.model);
  if (memo.request_monthly_cost) {
    asked += fmt::format(" ({} a month)",
                         render::amount(memo.request_monthly_cost, memo.bill.scope.currency));
  }
  const int needed = memo.verdict.cards;
  if (memo.verdict.kind == Kind::no_need)
    return fmt::format("The request for {} is not justified.", asked);
  if (memo.verdict.kind == Kind::measure_first)
    return fmt::format("The request for {} cannot be judged yet.", asked);
  if (needed < request.cards)
    return fmt::format("Of the request for {}, {} justified.", asked,
                       needed == 1 ? "1 is" : fmt::format("{} are", needed));
  return fmt::format("The request for {} is justified{}.", asked,
                     needed > request.cards ? ", and too small" : "");
}

bool is_judged(const Pool& pool, const Memo& memo) {
  return !memo.request || capacity::is_about(*memo.request, pool);
}

// One note for each thing that `words` says of some pools, with their names unless it is of all.
template <class Words>
void add_notes(std::string term, const std::vector<const Pool*>& pools, Words words,
               std::vector<queries::Note>& notes) {
  std::vector<std::pair<std::string, std::vector<std::string>>> said;
  for (const Pool* pool : pools) {
    const std::string text = words(*pool);
    if (text.empty()) continue;
    auto same = std::ranges::find(said, text, [](const auto& one) { return one.first; });
    if (same == said.end()) same = said.insert(same, {text, {}});
    same->second.push_back(pool->name());
  }
  for (const auto& [text, names] : said) {
    const std::string subject = names.size() == pools.size() ? "" : list_names(names) + ": ";
    notes.push_back({std::exchange(term, ""), subject + text});
  }
}

void add_rest(render::Table& table, std::size_t rest) {
  if (rest == 0) return;
  table.rows.push_back({{fmt::format("{} more, in the JSON", rest)}});
  table.rows.back().cells.resize(table.columns.size());
}

}  // namespace

std::vector<queries::Fact> facts_of(const Memo& memo) {
  std::vector<queries::Fact> facts = queries::facts_of(memo.bill);
  facts.push_back(useful_fact(memo));
  return facts;
}

std::vector<const Pool*> pools_shown(const Memo& memo) {
  std::vector<const Pool*> pools;
  pools.reserve(memo.pools.size());
  for (const Pool& pool : memo.pools) {
    pools.push_back(&pool);
  }
  std::ranges::stable_partition(pools, [&](const Pool* pool) {
    return is_judged(*pool, memo) && pool->verdict.kind == memo.verdict.kind;
  });
  pools.resize(std::min(pools.size(), kMostPools));
  return pools;
}

render::Table pools_table(const Memo& memo) {
  constexpr auto kNumber = render::Table::Content::number;
  const Currency& currency = memo.bill.scope.currency;
  render::Table table{.columns = {{"Pool"},
                                  {"Cards", kNumber},
                                  {currency.code + "/card-month", kNumber},
                                  {"Mean held", kNumber},
                                  {"Peak held", kNumber},
                                  {"Reclaimable", kNumber},
                                  {"Needed", kNumber},
                                  {"In " + format_duration(memo.settings.horizon), kNumber}}};
  for (const Pool* pool : pools_shown(memo)) {
    table.rows.push_back(
        {{pool->name(), render::number(pool->cards, 0),
          render::amount(pool->monthly_price, currency.minor_digits),
          render::number(pool->mean_held, 1), render::number(pool->peak_held, 0),
          render::number(pool->reclaimable, 0), render::number(pool->needed_now, 0),
          render::number(pool->needed_at_horizon, 0)}});
  }
  add_rest(table, memo.pools.size() - table.rows.size());
  return table;
}

std::vector<queries::Note> notes_on(const Memo& memo) {
  const std::vector<const Pool*> shown = pools_shown(memo);
  std::vector<const Pool*> pools = shown;
  std::erase_if(pools, [](const Pool* pool) { return pool->cards == 0; });

  std::vector<queries::Note> notes;
  add_notes("Queue", pools, [](const Pool& pool) { return queue_words(pool.queue); }, notes);
  add_notes(
      "Fragmentation", pools,
      [](const Pool& pool) { return fragmentation_words(pool.fragmentation); }, notes);
  const bool any =
      std::ranges::any_of(pools, [](const Pool* pool) { return pool->reclaimable > 0; });
  notes.push_back(
      {"Reclaimable",
       any ? "Held, but idle or spare by a known capacity. `gputally waste` has the changes."
           : "No held card is shown to be spare at the peak."});
  add_notes("", pools, doubtful_words, notes);
  add_notes("Growth", pools, [](const Pool& pool) { return growth_words(pool.growth); }, notes);
  add_notes(
      "Batch", shown, [](const Pool& pool) { return pool.batch ? batch_words(*pool.batch) : ""; },
      notes);
  return notes;
}

render::Table services_table(const Memo& memo) {
  constexpr auto kNumber = render::Table::Content::number;
  render::Table table{.columns = {{"Service"},
                                  {"Cards", kNumber},
                                  {"Mean req/s", kNumber},
                                  {"Peak req/s", kNumber},
                                  {"Capacity", kNumber},
                                  {"Cards needed", kNumber},
                                  {"Capacity from"}}};
  std::vector<const Service*> services;
  for (const Pool& pool : memo.pools) {
    for (const Service& service : pool.services) {
      if (service.cards > 0) services.push_back(&service);
    }
  }
  std::ranges::stable_sort(services, std::greater{}, &Service::cards);
  std::ranges::stable_partition(services, [](const Service* service) {
    return service->queued || service->cards_needed > service->cards;
  });
  for (const Service* service : services | std::views::take(kMostServices)) {
    table.rows.push_back({cells_of(*service)});
  }
  add_rest(table, services.size() - table.rows.size());
  return table;
}

std::vector<std::string> reasons_of(const Memo& memo) {
  std::vector<std::string> reasons = memo.verdict.reasons;
  const auto growth_is_unknown = [&](const Pool& pool) {
    return is_judged(pool, memo) && pool.growth.source == capacity::Growth::Source::unknown;
  };
  if (memo.verdict.kind == Kind::no_need && std::ranges::any_of(memo.pools, growth_is_unknown)) {
    reasons.emplace_back(
        "As growth is not known, this holds for no longer than the history behind it.");
  }
  if (memo.request) reasons.push_back(request_words(memo));
  return reasons;
}

std::string conclusion_of(const Memo& memo) {
  if (memo.verdict.kind == Kind::measure_first) return "Measure this first.";
  if (memo.verdict.kind == Kind::no_need)
    return fmt::format("No need until {}.", date_of(memo.verdict.until, memo));
  std::vector<std::string> orders;
  for (const Pool& pool : memo.pools) {
    if (is_judged(pool, memo) && pool.verdict.cards > 0)
      orders.push_back(fmt::format("{} {}", pool.verdict.cards, pool.name()));
  }
  return fmt::format("Buy {}.", list_names(orders, orders.size()));
}

std::string date_of(Instant time, const Memo& memo) {
  return memo.bill.scope.calendar.format(time, "%Y-%m-%d");
}

}  // namespace gputally::memo
