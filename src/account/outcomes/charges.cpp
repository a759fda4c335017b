#include "account/outcomes/charges.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/core/large_lists.h"
#include "base/core/spelling.h"

namespace gputally::outcomes {
namespace {

std::int64_t weight_of(const records::Tokens& tokens, const TokenWeights& weights) {
  return (tokens.fresh_input * weights.input) + (tokens.cache_read * weights.cache_read) +
         (tokens.cache_write * weights.cache_write) + (tokens.output * weights.output);
}

// Makes the same claim on a workload and on its namespace as a whole.
template <class Claim>
Sharing::Share claim_on(const Home& home, Claim claim) {
  Sharing::Share sum;
  for (const Workload* workload : {home.workload, home.name_space}) {
    if (workload == nullptr) continue;
    const Sharing::Share share = claim(*workload);
    sum.cost += share.cost;
    sum.found = sum.found || share.found;
    sum.held_gpus = sum.held_gpus || share.held_gpus;
  }
  return sum;
}

void sort_by_cost(std::vector<Remainder>& lines) {
  std::erase_if(lines, [](const Remainder& line) { return line.cost.empty(); });
  std::ranges::sort(lines, {}, [](const Remainder& line) {
    return std::pair<Fine, const std::string&>(-line.cost.known(), line.name);
  });
}

class Charger {
 public:
  Charger(const traces::Activity& activity, const Infrastructure& infrastructure,
          const Request& request, Charges& charges)
      : activity_(activity),
        infrastructure_(infrastructure),
        request_(request),
        charges_(charges),
        sharing_(infrastructure) {}

  void run(const token_prices::PriceBook& book) {
    offer_roles();
    offer_named_servers(book);
    // Without infrastructure there are no weights to sum.
    if (!infrastructure_.workloads().empty()) claim_all();
    sharing_.start_taking();
    claim_all();
    list_remainders();
    warn();
  }

 private:
  void offer(const Home& home, Role role) {
    if (home.workload != nullptr) sharing_.offer(*home.workload, role);
    if (home.name_space != nullptr) sharing_.offer(*home.name_space, role);
  }

  void offer_roles() {
    for (const traces::Trace& trace : activity_.traces) {
      offer(charges_.homes[trace.origin], Role::runs_traces);
      for (std::size_t i = trace.first_step; i < trace.first_step + trace.step_count; ++i) {
        offer(charges_.homes[activity_.steps[i].origin], Role::runs_traces);
        const std::uint32_t payer = charges_.payers.of_step[i];
        if (payer != Payers::kNone) offer(charges_.payers.all[payer].server, Role::serves_models);
      }
    }
    for (const Home& home : charges_.batch_homes) {
      offer(home, Role::runs_batches);
    }
  }

  // One that nobody called at all was idle throughout.
  void offer_named_servers(const token_prices::PriceBook& book) {
    for (const token_prices::OwnPrice& own : book.own()) {
      offer({infrastructure_.find_written(own.written.served_by)}, Role::serves_models);
    }
  }

  void claim_all() {
    charges_.traces_without_workload = charges_.traces.empty() ? std::ssize(activity_.traces) : 0;
    for (std::size_t t = 0; t < activity_.traces.size(); ++t) {
      const traces::Trace& trace = activity_.traces[t];
      if (!charges_.traces.empty()) charges_.traces[t] = running_cost(trace);
      for (std::size_t i = trace.first_step; i < trace.first_step + trace.step_count; ++i) {
        const std::uint32_t payer = charges_.payers.of_step[i];
        if (payer == Payers::kNone) continue;
        charges_.steps[i] = call_cost(activity_.steps[i], charges_.payers.all[payer]);
      }
    }
    claim_batches();
  }

  Cost call_cost(const traces::Step& step, const Payer& payer) {
    // Nobody charges for a call that was turned away.
    const bool has_tokens = step.tokens != records::Tokens{};
    if (step.failed && !has_tokens) return {};
    if (payer.price != nullptr) {
      return {.tokens = payer.price->cost_of(step.tokens, priced_at(step, request_)),
              .unpriced = lacks_counts(step)};
    }
    // A call of unknown size still shows that the period was not idle.
    const std::int64_t weight = std::max<std::int64_t>(1, weight_of(step.tokens, request_.weights));
    Sharing::Share share = claim_on(payer.server, [&](const Workload& workload) {
      return sharing_.claim_at(workload, Role::serves_models, step.interval.start, weight);
    });
    share.cost.unpriced =
        share.cost.unpriced || (!share.held_gpus && (has_tokens || lacks_counts(step)));
    return share.cost;
  }

  // The trace keeps its root's workload busy throughout, and any other during its steps there.
  Cost running_cost(const traces::Trace& trace) {
    const auto during = [&](const Home& home, Interval interval) {
      return claim_on(home, [&](const Workload& workload) {
        return sharing_.claim_during(workload, Role::runs_traces, interval);
      });
    };
    const Home& root = charges_.homes[trace.origin];
    Sharing::Share share = during(root, trace.interval);
    if (!share.found && !has_role(root, Role::serves_models)) ++charges_.traces_without_workload;
    for (const traces::Step& step : activity_.steps_of(trace)) {
      Home other = charges_.homes[step.origin];
      if (other.workload == root.workload) other.workload = nullptr;
      if (other.name_space == root.name_space) other.name_space = nullptr;
      share.cost += during(other, step.interval).cost;
    }
    return share.cost;
  }

  // Work in progress is paid for by the results that come next.
  void claim_batches() {
    const std::vector<traces::BatchResult>& results = activity_.batch_results;
    std::vector<std::size_t> order(results.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t i) { return results[i].time; });
    struct Periods {
      Instant previous = kDistantPast;
      Instant current = kDistantPast;
    };
    std::map<const Workload*, Periods> with_results;
    for (const std::size_t i : order) {
      const Home& home = charges_.batch_homes[i];
      const Instant start = floor_to(results[i].time, infrastructure_.period());
      Cost& cost = charges_.batch_results[i];
      cost = claim_on(home, [&](const Workload& workload) {
               Periods& periods = with_results[&workload];
               if (periods.current != start) periods = {periods.current, start};
               return sharing_.claim_since(workload, Role::runs_batches, periods.previous, start);
             }).cost;
      cost.unpriced = cost.unpriced || !ran_by(home, start);
    }
  }

  [[nodiscard]] static bool ran_by(const Home& home, Instant period) {
    const Workload* workload = home.workload != nullptr ? home.workload : home.name_space;
    return workload != nullptr && !workload->slots.empty() && workload->slots[0].start <= period;
  }

  [[nodiscard]] bool has_role(const Home& home, Role role) const {
    const Workload* workload = home.workload != nullptr ? home.workload : home.name_space;
    return workload != nullptr && sharing_.role_of(*workload) == role;
  }

  void list_remainders() {
    for (const Workload& workload : infrastructure_.workloads()) {
      const auto [cost, time] = sharing_.unclaimed(workload);
      const bool joined = sharing_.role_of(workload) != Role::none;
      (joined ? charges_.idle : charges_.unjoined).push_back({workload.full_name(), cost, time});
    }
    for (const auto& [name, cost] : infrastructure_.idle) {
      charges_.idle.push_back({name, cost});
    }
    for (const auto& [name, cost] : infrastructure_.unowned) {
      charges_.unjoined.push_back({name, cost});
    }
    sort_by_cost(charges_.idle);
    sort_by_cost(charges_.unjoined);
  }

  void warn() {
    std::map<std::string, std::string> missing;  // With the first place that names each.
    std::set<std::string> traced;
    for (std::size_t i = 0; i < activity_.batch_results.size(); ++i) {
      const traces::BatchResult& result = activity_.batch_results[i];
      const Home& home = charges_.batch_homes[i];
      if (!ran_by(home, result.time)) {
        missing.try_emplace(result.workload, result.place);
      } else if (!has_role(home, Role::runs_batches)) {
        traced.insert(result.workload);
      }
    }
    if (!missing.empty()) warn_of_missing(missing);
    if (traced.empty()) return;
    charges_.warnings.push_back(fmt::format(
        "{} has both traces and batch results. Its cost goes to the traces, so the results cost "
        "nothing of their own. Give them by trace_id instead.",
        list_names({traced.begin(), traced.end()})));
  }

  void warn_of_missing(const std::map<std::string, std::string>& missing) {
    std::vector<std::string> names;
    names.reserve(missing.size());
    for (const auto& [name, place] : missing) {
      names.push_back(fmt::format("{} ({})", name, place));
    }
    charges_.warnings.push_back(fmt::format(
        "Neither the bill nor OpenCost has a cost for {} by the time of that result, so its cost "
        "is unknown. Give the GPUs' source and a price, and write NAMESPACE/NAME as `gputally "
        "report --by workload` shows it.",
        list_names(names)));
  }

  const traces::Activity& activity_;
  const Infrastructure& infrastructure_;
  const Request& request_;
  Charges& charges_;
  Sharing sharing_;
};

}  // namespace

Charges charge(const traces::Activity& activity, const token_prices::PriceBook& book,
               const Infrastructure& infrastructure, const Request& request) {
  Charges charges;
  for (const traces::Origin& origin : activity.origins) {
    charges.homes.push_back(home_of(origin, activity, infrastructure));
  }
  for (const traces::BatchResult& result : activity.batch_results) {
    charges.batch_homes.push_back(home_of(result.workload, infrastructure));
  }
  charges.payers = find_payers(activity, charges.homes, book, infrastructure);
  reserve_large(charges.steps, activity.steps.size());
  charges.steps.resize(activity.steps.size());
  if (!infrastructure.workloads().empty()) charges.traces.resize(activity.traces.size());
  charges.batch_results.resize(activity.batch_results.size());
  Charger(activity, infrastructure, request, charges).run(book);
  return charges;
}

}  // namespace gputally::outcomes
