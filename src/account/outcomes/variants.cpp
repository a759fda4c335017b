#include "account/outcomes/variants.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace gputally::outcomes {
namespace {

// Of a workflow's own models, so that the work stays linear in the calls.
constexpr std::size_t kMostTargets = 4;

struct Target {
  std::string model;
  const token_prices::ModelPrice* price = nullptr;
};
using Targets = std::vector<Target>;

bool has_model(const Targets& targets, const std::string& model) {
  return std::ranges::find(targets, model, &Target::model) != targets.end();
}

Result<Targets> named_targets(const Request& request, const token_prices::PriceBook& book) {
  Targets targets;
  for (const std::string& model : request.reprice) {
    const token_prices::OwnPrice* own = book.find_own({.model = model});
    if (own != nullptr && !own->written.rates) {
      return bad_input(
          fmt::format("--reprice: {} is self-hosted, so its tokens have no price", model),
          "Name a model that is priced by the token.");
    }
    const auto* price = own != nullptr ? &own->price : book.find_listed({.model = model});
    if (price == nullptr) {
      return bad_input(fmt::format("--reprice: no price is known for {}", model),
                       "Spell it as the price file does, or as PROVIDER/MODEL.");
    }
    if (!has_model(targets, model)) targets.push_back({model, price});
  }
  return targets;
}

// For each workflow: the named targets, then the first of its own models that have a price.
std::vector<Targets> targets_of_workflows(const traces::Activity& activity, const Charges& charges,
                                          const Attempts& attempts, const Targets& named) {
  std::vector<Targets> targets(attempts.labels[Dimension::workflow].names().size(), named);
  for (std::size_t t = 0; t < activity.traces.size(); ++t) {
    const traces::Trace& trace = activity.traces[t];
    Targets& own = targets[attempts.rows[t][Dimension::workflow]];
    for (std::size_t i = trace.first_step; i < trace.first_step + trace.step_count; ++i) {
      if (activity.steps[i].kind != traces::StepKind::model) continue;
      const Payer& payer = charges.payers.all[charges.payers.of_step[i]];
      const std::string& model = activity.names[payer.model];
      if (payer.price == nullptr || own.size() >= named.size() + kMostTargets) continue;
      if (!has_model(own, model)) own.push_back({model, payer.price});
    }
  }
  return targets;
}

// Embeddings and the workloads that ran the trace cost what they did.
Cost repriced(const traces::Activity& activity, const Charges& charges, std::size_t index,
              const token_prices::ModelPrice& price, const Request& request) {
  const traces::Trace& trace = activity.traces[index];
  Cost cost = charges.running_cost(index);
  for (std::size_t i = trace.first_step; i < trace.first_step + trace.step_count; ++i) {
    const traces::Step& step = activity.steps[i];
    if (step.kind != traces::StepKind::model) {
      cost += charges.steps[i];
    } else if (step.tokens != records::Tokens{}) {
      cost.tokens += price.cost_of(step.tokens, priced_at(step, request));
    }
    cost.unpriced = cost.unpriced || lacks_counts(step);
  }
  return cost;
}

auto rank_of(const Variant& variant) {
  const std::optional<Fine> ratio = variant.tally.cost_per_verified();
  return std::tuple(!ratio, ratio.value_or(0), std::string_view(variant.model));
}

}  // namespace

Result<std::vector<Variant>> compare_variants(const traces::Activity& activity,
                                              const Charges& charges, const Attempts& attempts,
                                              const token_prices::PriceBook& book,
                                              const Request& request) {
  const Targets named = TRY(named_targets(request, book));
  const std::vector<Targets> targets =
      request.compare_models
          ? targets_of_workflows(activity, charges, attempts, named)
          : std::vector(attempts.labels[Dimension::workflow].names().size(), named);

  std::vector<Variant> variants;
  std::vector<std::uint32_t> row_of;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> numbers;
  for (std::size_t i = 0; i < attempts.all.size(); ++i) {
    const std::uint32_t workflow = attempts.rows[i][Dimension::workflow];
    const auto [found, is_new] =
        numbers.try_emplace({workflow, attempts.rows[i][Dimension::model]}, variants.size());
    if (is_new) {
      variants.push_back(
          {attempts.label(i, Dimension::workflow), attempts.label(i, Dimension::model)});
      for (const Target& target : targets[workflow]) {
        variants.back().repriced.push_back({target.model});
      }
    }
    row_of.push_back(found->second);
    for (std::size_t k = 0; i < activity.traces.size() && k < targets[workflow].size(); ++k) {
      variants[found->second].repriced[k].cost +=
          repriced(activity, charges, i, *targets[workflow][k].price, request);
    }
  }

  const Tallies tallies = tally_rows(attempts, row_of);
  for (std::size_t i = 0; i < variants.size(); ++i) {
    Variant& variant = variants[i];
    variant.tally = tallies.rows[i];
    std::erase_if(variant.repriced, [&](const Variant::Repriced& other) {
      return other.model == variant.model || variant.tally.tokens == records::Tokens{};
    });
  }
  std::ranges::sort(variants, {}, rank_of);
  return variants;
}

}  // namespace gputally::outcomes
