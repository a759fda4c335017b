#include "optimise/adapters/verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/core/spelling.h"
#include "base/render/numbers.h"

namespace gputally::adapters {
namespace {

constexpr std::size_t kMostNames = 2;

// What an engine must support for a tensor's factors to have any effect.
std::optional<Feature> feature_to_factor(const Pair& pair) {
  if (pair.role == Role::linear) return std::nullopt;
  return pair.role == Role::side_linear ? Feature::side_modules : Feature::tables;
}

// Nothing for a layer of the decoder, or for what is no module's weight or bias.
std::optional<Feature> feature_to_carry(const Pair& pair) {
  if (!pair.same_shape()) return Feature::added_tokens;
  const bool is_layer = pair.role == Role::linear || pair.role == Role::side_linear;
  if (pair.name.ends_with(".bias") && pair.tuned.type()) return Feature::biases;
  if (pair.name.ends_with(".weight") && !is_layer) return Feature::whole_tensors;
  return std::nullopt;
}

bool all_support(const std::set<Engine>& engines, Feature feature) {
  return std::ranges::all_of(
      engines, [&](Engine engine) { return support_of(engine, feature) == Support::yes; });
}

class Judge {
 public:
  Judge(const RankSearch& search, const std::set<Engine>& engines)
      : search_(search), engines_(engines) {}

  void place(const Pair& pair, const Spectrum& spectrum) {
    Outcome& outcome = decision_.tensors.emplace_back(Outcome{.name = pair.name});
    if (pair.same_shape()) {
      outcome.change = spectrum.difference.change;
      outcome.noise_floor = spectrum.difference.noise_floor();
    }
    if (outcome.change == 0) return;
    if (pair.may_be_factored()) outcome.rank = spectrum.rank(search_.most);

    const std::optional<Feature> factoring = feature_to_factor(pair);
    const std::optional<Feature> carrying = feature_to_carry(pair);
    const bool may_carry = carrying && all_support(engines_, *carrying);
    if (pair.may_be_factored() && (outcome.rank || !may_carry)) {
      outcome.fate = outcome.rank ? Fate::factored : Fate::truncated;
      if (factoring) decision_.features.insert(*factoring);
    } else if (may_carry) {
      outcome.fate = Fate::whole;
      decision_.features.insert(*carrying);
    } else {
      outcome.fate = Fate::dropped;
      note_dropped(pair, pair.suits_lora() || !carrying ? factoring : carrying);
    }
  }

  Decision conclude(const std::vector<Pair>& pairs, const std::vector<Spectrum>& spectra) && {
    if (decision_.count(Fate::unchanged) < pairs.size()) choose_rank(spectra);
    for (std::size_t index = 0; index < pairs.size(); ++index) {
      Outcome& outcome = decision_.tensors[index];
      if (outcome.fate == Fate::dropped) {
        outcome.residual = outcome.change;
      } else {
        outcome.residual = outcome.is_factored() ? spectra[index].residual(decision_.rank) : 0;
      }
    }
    if (decision_.rank == 0) return std::move(decision_);
    explain_truncated();
    explain_dropped();
    if (decision_.reasons.empty()) check_worth(pairs);
    decision_.verdict = decision_.reasons.empty() ? Verdict::low_rank : Verdict::not_low_rank;
    return std::move(decision_);
  }

 private:
  void note_dropped(const Pair& pair, std::optional<Feature> needed) {
    if (pair.role == Role::other && !feature_to_carry(pair)) needed.reset();
    std::string name = pair.name;
    if (!pair.same_shape()) {
      name +=
          fmt::format(" ({} rows, and {} in the base)", pair.tuned.shape[0], pair.base.shape[0]);
    }
    dropped_[needed].push_back(std::move(name));
  }

  void choose_rank(const std::vector<Spectrum>& spectra) {
    decision_.rank = search_.fixed ? search_.most : 1;
    for (std::size_t index = 0; index < spectra.size(); ++index) {
      Outcome& outcome = decision_.tensors[index];
      if (!outcome.is_factored()) continue;
      if (!outcome.rank) outcome.rank = std::min(search_.most, spectra[index].values.size());
      decision_.rank = std::max(decision_.rank, *outcome.rank);
    }
  }

  void explain_truncated() {
    const Outcome* worst = nullptr;
    const auto excess = [](const Outcome& outcome) {
      return *outcome.residual / *outcome.noise_floor;
    };
    for (const Outcome& outcome : decision_.tensors) {
      if (outcome.fate != Fate::truncated) continue;
      if (worst == nullptr || excess(outcome) > excess(*worst)) worst = &outcome;
    }
    if (worst == nullptr) return;
    const std::size_t count = decision_.count(Fate::truncated);
    decision_.reasons.push_back(fmt::format(
        "{} of {} factored tensors changed by more than rank {} holds. At rank {} the worst, {}, "
        "is left with {} of its change, {:.1f} times its noise floor.",
        count, count + decision_.count(Fate::factored), search_.most, *worst->rank, worst->name,
        render::percent(*worst->residual / *worst->change), excess(*worst)));
  }

  void explain_dropped() {
    for (const auto& [needed, names] : dropped_) {
      const std::string changed = list_names(names, kMostNames);
      if (!needed) {
        decision_.reasons.push_back(changed + " changed, which no adapter can hold.");
        continue;
      }
      std::vector<std::string> able;
      for (const Engine engine : kEngines) {
        if (support_of(engine, *needed) == Support::yes) able.emplace_back(name_of(engine));
      }
      decision_.reasons.push_back(
          fmt::format("{} changed. An adapter with {} is known to load only in {}: see --engine.",
                      changed, words_for(*needed), list_names(able)));
    }
  }

  void check_worth(const std::vector<Pair>& pairs) {
    double change = 0;
    double values = 0;
    double sides = 0;
    std::size_t needed = 0;  // Which --rank does not change.
    for (std::size_t index = 0; index < pairs.size(); ++index) {
      if (!decision_.tensors[index].is_factored()) continue;
      const tensors::Shape& shape = pairs[index].base.shape;
      change = std::hypot(change, *decision_.tensors[index].change);
      values += static_cast<double>(shape[0] * shape[1]);
      sides += static_cast<double>(shape[0] + shape[1]);
      needed = std::max(needed, *decision_.tensors[index].rank);
    }
    const double factor_values = static_cast<double>(needed) * sides;
    const double residual = decision_.total(&Outcome::residual);
    if (residual > kMostResidualShare * change) {
      decision_.reasons.push_back(fmt::format(
          "The changes are as faint as rounding, and rank {} leaves {} of them unexplained.",
          decision_.rank, render::percent(residual / change)));
    } else if (2 * factor_values > values) {
      // Every matrix fits at some rank.
      decision_.reasons.push_back(
          fmt::format("It takes rank {}, at which the factors are {} of the matrices' own size.",
                      needed, render::percent(factor_values / values)));
    }
  }

  const RankSearch& search_;
  const std::set<Engine>& engines_;
  Decision decision_;
  std::map<std::optional<Feature>, std::vector<std::string>> dropped_;
};

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::string_view kNames[] = {"low-rank", "not-low-rank", "identical"};
  return kNames[std::to_underlying(verdict)];
}

std::string_view name_of(Fate fate) {
  constexpr std::string_view kNames[] = {"unchanged", "factored", "truncated", "whole", "dropped"};
  return kNames[std::to_underlying(fate)];
}

double Decision::total(std::optional<double> Outcome::* size) const {
  double sum = 0;
  for (const Outcome& outcome : tensors) {
    sum = std::hypot(sum, (outcome.*size).value_or(0));
  }
  return sum;
}

std::size_t Decision::count(Fate fate) const {
  return static_cast<std::size_t>(std::ranges::count(tensors, fate, &Outcome::fate));
}

bool factors_would_load(const Pair& pair, const std::set<Engine>& engines) {
  const std::optional<Feature> needed = feature_to_factor(pair);
  return !needed || all_support(engines, *needed);
}

Decision decide(const std::vector<Pair>& pairs, const std::vector<Spectrum>& spectra,
                const RankSearch& search, const std::set<Engine>& engines) {
  Judge judge(search, engines);
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    judge.place(pairs[index], spectra[index]);
  }
  return std::move(judge).conclude(pairs, spectra);
}

}  // namespace gputally::adapters
