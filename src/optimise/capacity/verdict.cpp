#include "optimise/capacity/verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/core/gpu_catalogue.h"
#include "base/core/spelling.h"
#include "optimise/waste/plan.h"

namespace gputally::capacity {
namespace {

using Kind = Verdict::Kind;
using waste::counted;
using waste::percent;

constexpr double kLeastObserved = 0.9;
constexpr Duration kLongestForecast = 365 * kDay;
// Of the pool's time. Less waiting than this is pods changing places.
constexpr double kNotableQueue = 0.01;

class Judge {
 public:
  Judge(Pool& pool, const Settings& settings, Interval window)
      : pool_(pool), verdict_(pool.verdict), settings_(settings), window_(window) {}

  void run() {
    if (settings_.growth) pool_.growth = {Growth::Source::given, *settings_.growth};
    pool_.needed_now = needed_after({});
    pool_.needed_at_horizon = needed_after(settings_.horizon);
    verdict_.reasons.push_back(describe_need());
    if (pool_.batch && !pool_.batch->cards_needed) {
      measure("Correct the job file, as no number of cards meets its deadlines. " +
              pool_.batch->proof);
    }
    const int shortage = pool_.needed_at_horizon - pool_.cards;
    if (shortage > 0) return judge_shortage(shortage);
    look_for_hidden_demand();
    if (verdict_.kind == Kind::no_need) verdict_.until = safe_until();
  }

 private:
  [[nodiscard]] int batch_cards() const { return pool_.batch ? pool_.batch->above_peak : 0; }

  [[nodiscard]] int needed_after(Duration time) const {
    const double grown = 1 + pool_.growth.per_month * in_hours(time) / in_hours(kMonth);
    return static_cast<int>(std::min(std::ceil(pool_.demand * grown - 1e-6), 1e9)) + batch_cards();
  }

  [[nodiscard]] std::string describe_need() const {
    std::string text = fmt::format("{} has {} and needs {} at the peak", pool_.name(),
                                   counted(pool_.cards, "card"), pool_.needed_now);
    if (pool_.reclaimable > 0) text += fmt::format(" once {} are given back", pool_.reclaimable);
    if (pool_.needed_at_horizon == pool_.needed_now) return text + ".";
    return fmt::format("{}, and {} in {}.", text, pool_.needed_at_horizon,
                       format_duration(settings_.horizon));
  }

  void measure(std::string what) {
    verdict_.kind = Kind::measure_first;
    verdict_.to_measure.push_back(std::move(what));
  }

  template <class Test>
  [[nodiscard]] std::vector<std::string> services_that(Test test) const {
    std::vector<std::string> names;
    for (const Service& service : pool_.services) {
      if (test(service)) names.push_back(service.name());
    }
    return names;
  }

  static bool may_have_room(const Service& service) {
    return !service.cards_needed && !service.queued && service.cards > 0;
  }

  static bool may_need_less(const Service& service) {
    return service.cards_needed > service.cards && service.tested->at_least;
  }

  // The most that measuring could take off the need.
  int ask_about_room() {
    int spare_replicas = 0;
    int overstated = 0;
    for (const Service& service : pool_.services) {
      if (may_have_room(service))
        spare_replicas += service.cards - service.cards / service.replicas;
      if (may_need_less(service)) overstated += *service.cards_needed - service.cards;
    }
    const int untested = std::max(spare_replicas, pool_.perhaps_reclaimable);
    if (untested > 0) {
      const std::vector<std::string> names = services_that(may_have_room);
      measure(fmt::format(
          "Load-test {}, and scrape the engines' request counters: up to {} may be "
          "spare, but neither busy time nor memory shows throughput.",
          names.empty() ? "the smaller cards that `gputally waste` proposes" : list_names(names),
          counted(untested, "card")));
    }
    if (overstated > 0) {
      measure(
          fmt::format("Load-test {} at higher rates: no stage failed, so the limit is not known.",
                      list_names(services_that(may_need_less))));
    }
    const int staggered = static_cast<int>(pool_.batch_above_mean);
    if (staggered > 0) {
      measure(
          fmt::format("List the batch jobs with their deadlines, for --jobs: staggering them may "
                      "take up to {} off the peak.",
                      counted(staggered, "card")));
    }
    const int unproven = pool_.batch ? pool_.batch->unproven : 0;
    if (unproven > 0) {
      measure(fmt::format("Plan with a longer --time-limit: the jobs may do with {} fewer.",
                          counted(unproven, "card")));
    }
    return untested + overstated + staggered + unproven;
  }

  void judge_shortage(int shortage) {
    const int doubtful = ask_about_room();
    if (doubtful >= shortage) return;
    verdict_.kind = Kind::buy;
    verdict_.cards = shortage - doubtful;
    if (doubtful == 0) return;
    verdict_.reasons.push_back(fmt::format(
        "It is short of {} whatever is measured, and of {} at most.", verdict_.cards, shortage));
  }

  // A pool that is full looks the same whether or not more was wanted of it.
  void look_for_hidden_demand() {
    if (pool_.observed < kLeastObserved) {
      measure(
          fmt::format("Fill the gaps in the metrics, or choose a window without them: {} was "
                      "observed for {} of this one, and the peak may lie in the rest.",
                      pool_.name(), percent(pool_.observed)));
    }
    if (window_.length() < kDay) {
      measure(fmt::format("Read a day at least, and better two weeks: {} may miss the peak.",
                          format_duration(window_.length())));
    }
    const auto saturated = services_that([](const Service& service) {
      return service.queued && !(service.cards_needed > service.cards);
    });
    if (!saturated.empty()) {
      measure(
          fmt::format("Load-test {} with requests like its own: they often queue, which hides "
                      "how much is asked of it.",
                      list_names(saturated)));
    }
    ask_about_queue();
  }

  void ask_about_queue() {
    const Queue& queue = pool_.queue;
    if (pool_.needed_now + queue.peak_cards <= pool_.cards) return;
    const double notable = kNotableQueue * pool_.cards * in_hours(window_.length());
    if (!pool_.batch && queue.batch_hours_when_full > notable) {
      measure(fmt::format(
          "List the batch jobs with their deadlines, for --jobs: {:.0f} GPU-hours waited "
          "for a full pool, which is a shortage only if a deadline is missed.",
          queue.batch_hours_when_full));
    }
    const auto untested = services_that([](const Service& one) { return !one.cards_needed; });
    if (!untested.empty() && queue.hours.full - queue.batch_hours_when_full > notable) {
      measure(
          fmt::format("Load-test {}: replicas waited for a full pool, and nothing shows whether "
                      "the traffic needed them.",
                      list_names(untested)));
    }
  }

  // Without a known trend, the answer is good for no longer than the history behind it.
  [[nodiscard]] Instant safe_until() const {
    if (pool_.growth.source == Growth::Source::unknown) {
      return window_.end + std::min(settings_.horizon, window_.length());
    }
    const double cards_a_month = pool_.demand * pool_.growth.per_month;
    if (cards_a_month <= 0) return window_.end + settings_.horizon;
    const double hours = (pool_.cards - pool_.needed_now) / cards_a_month * in_hours(kMonth);
    const double most = in_hours(std::max(kLongestForecast, settings_.horizon));
    return window_.end + static_cast<std::int64_t>(std::min(hours, most)) * kHour;
  }

  Pool& pool_;
  Verdict& verdict_;
  const Settings& settings_;
  Interval window_;
};

void append(std::vector<std::string>& sentences, const std::vector<std::string>& more) {
  for (const std::string& sentence : more) {
    if (!std::ranges::count(sentences, sentence)) sentences.push_back(sentence);
  }
}

}  // namespace

std::string Pool::name() const {
  const std::string cards_name = model.empty() ? "The unnamed model" : model;
  return cluster.empty() || cluster == "default" ? cards_name : cards_name + " in " + cluster;
}

void judge(Pool& pool, const Settings& settings, Interval window) {
  Judge(pool, settings, window).run();
}

bool is_about(const Purchase& request, const Pool& pool) {
  return request.model.empty() || model_matches(request.model, pool.model);
}

Verdict conclude(const std::vector<Pool>& pools, const std::optional<Purchase>& request) {
  std::vector<const Verdict*> verdicts;
  for (const Pool& pool : pools) {
    if (!request || is_about(*request, pool)) verdicts.push_back(&pool.verdict);
  }
  if (verdicts.empty()) {
    const std::string model = request && !request->model.empty() ? request->model : "card";
    return {.kind = Kind::measure_first,
            .reasons = {fmt::format("The fleet has no {}, so its history says nothing of them.",
                                    model)},
            .to_measure = {fmt::format(
                "Run the work on one rented {}, and load-test or time it there.", model)}};
  }
  Verdict all{.kind = std::ranges::max(verdicts, {}, &Verdict::kind)->kind};
  for (const Verdict* one : verdicts) {
    all.cards += one->cards;
    all.until = std::min(all.until, one->until);
    append(all.to_measure, one->to_measure);
    if (one->kind == all.kind) append(all.reasons, one->reasons);
  }
  return all;
}

}  // namespace gputally::capacity
