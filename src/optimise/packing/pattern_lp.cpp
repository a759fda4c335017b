#include "optimise/packing/pattern_lp.h"

#include <Clp_C_Interface.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/core/shared_library.h"

namespace gputally::packing {

// The part of CLP, the linear solver of CBC, that we call.
struct ClpLibrary {
  decltype(&Clp_newModel) new_model = nullptr;
  decltype(&Clp_deleteModel) delete_model = nullptr;
  decltype(&Clp_setLogLevel) set_log_level = nullptr;
  decltype(&Clp_setMaximumIterations) set_iterations = nullptr;
  decltype(&Clp_resize) resize = nullptr;
  decltype(&Clp_addColumns) add_columns = nullptr;
  decltype(&Clp_chgRowLower) set_row_lower = nullptr;
  decltype(&Clp_chgColumnUpper) set_column_upper = nullptr;
  decltype(&Clp_primal) primal = nullptr;
  decltype(&Clp_status) status = nullptr;
  decltype(&Clp_getColSolution) amounts = nullptr;
  decltype(&Clp_getRowPrice) duals = nullptr;
};

namespace {

constexpr double kUnlimited = std::numeric_limits<double>::max();
// A dual price of one card, as an integer.
constexpr std::int64_t kCardValue = std::int64_t{1} << 30;

// Linking CLP would load LAPACK at every start of the program.
Result<ClpLibrary> load_clp() {
  SharedLibrary library("libClp.so.1");
  ClpLibrary clp;
  library.bind(clp.new_model, "Clp_newModel");
  library.bind(clp.delete_model, "Clp_deleteModel");
  library.bind(clp.set_log_level, "Clp_setLogLevel");
  library.bind(clp.set_iterations, "Clp_setMaximumIterations");
  library.bind(clp.resize, "Clp_resize");
  library.bind(clp.add_columns, "Clp_addColumns");
  library.bind(clp.set_row_lower, "Clp_chgRowLower");
  library.bind(clp.set_column_upper, "Clp_chgColumnUpper");
  library.bind(clp.primal, "Clp_primal");
  library.bind(clp.status, "Clp_status");
  library.bind(clp.amounts, "Clp_getColSolution");
  library.bind(clp.duals, "Clp_getRowPrice");
  if (!library.fault().empty()) {
    return failure("cannot load the linear solver: " + library.fault(),
                   "Install COIN-OR CLP; on Debian the package is coinor-libclp1.");
  }
  return clp;
}

// Calls `visit` with each part of a pattern and its number of copies.
template <class Visit>
void for_each_run(const Pattern& pattern, Visit visit) {
  for (auto run = pattern.begin(); run != pattern.end();) {
    const auto end = std::upper_bound(run, pattern.end(), *run);
    visit(*run, end - run);
    run = end;
  }
}

bool improves(const Pattern& pattern, const Counts& values) {
  std::int64_t value = 0;
  for (const std::size_t part : pattern)
    value += values[part];
  return value > kCardValue + kCardValue / 1'000'000;
}

// Whatever value each part is given, the cards must hold all of it, and none holds above `most`.
std::int64_t bound_by_value(const Counts& counts, const Counts& values, std::int64_t most) {
  const Wide total = std::inner_product(counts.begin(), counts.end(), values.begin(), Wide{0});
  return most == 0 ? 0 : divided_up(total, most);
}

}  // namespace

PatternLp::PatternLp(const ClpLibrary& clp, const Stock& stock)
    : clp_(&clp), stock_(&stock), model_(clp.new_model(), clp.delete_model) {
  constexpr int kIterationsBetweenLooksAtTheClock = 500;
  clp.set_log_level(model_.get(), 0);
  clp.set_iterations(model_.get(), kIterationsBetweenLooksAtTheClock);
  clp.resize(model_.get(), static_cast<int>(stock.parts.size()), 0);
}

Result<PatternLp> PatternLp::create(const Stock& stock,
                                    const std::vector<Pattern>& first_patterns) {
  static const Result<ClpLibrary> clp = load_clp();
  if (!clp) return std::unexpected(clp.error());
  PatternLp lp(*clp, stock);
  // With a card for each part alone, any counts can be covered.
  std::vector<Pattern> singles;
  singles.reserve(stock.parts.size());
  for (std::size_t part = 0; part < stock.parts.size(); ++part)
    singles.push_back({part});
  lp.add(singles);
  lp.add(first_patterns);
  return lp;
}

std::int64_t PatternLp::solve(const Counts& counts, std::int64_t enough, const Deadline& deadline,
                              double time_share) {
  const Deadline seek_until = deadline.share(time_share);
  demand(counts);
  std::int64_t bound = 0;
  Grain grain = Grain::coarse;
  while (run_simplex(deadline)) {
    const double cards = std::accumulate(amounts_.begin(), amounts_.end(), 0.0);
    if (cards <= static_cast<double>(std::max(enough, bound)) + 1e-6) break;

    const Counts worth = values();
    Priced priced = price(*stock_, counts, worth, grain);
    bound = std::max(bound, bound_by_value(counts, worth, priced.most));
    if (seek_until.passed()) break;
    std::erase_if(priced.patterns, [&](const Pattern& card) { return !improves(card, worth); });
    if (add(priced.patterns)) continue;
    if (priced.exact || grain == Grain::fine) break;
    grain = Grain::fine;
  }
  return bound;
}

// Whether any was new.
bool PatternLp::add(const std::vector<Pattern>& patterns) {
  std::vector<int> starts{0};
  std::vector<int> rows;
  std::vector<double> copies;
  for (const Pattern& pattern : patterns) {
    if (!known_.insert(pattern).second) continue;
    patterns_.push_back(pattern);
    for_each_run(pattern, [&](std::size_t part, std::int64_t count) {
      rows.push_back(static_cast<int>(part));
      copies.push_back(static_cast<double>(count));
    });
    starts.push_back(static_cast<int>(rows.size()));
  }
  const std::size_t added = starts.size() - 1;
  if (added == 0) return false;
  const std::vector<double> lower(added, 0);
  const std::vector<double> upper(added, kUnlimited);
  const std::vector<double> cost(added, 1);
  clp_->add_columns(model_.get(), static_cast<int>(added), lower.data(), upper.data(), cost.data(),
                    starts.data(), rows.data(), copies.data());
  return true;
}

// A pattern with more of a part than is left would promise a card that cannot be filled.
void PatternLp::demand(const Counts& counts) {
  std::vector<double> upper(patterns_.size(), kUnlimited);
  for (std::size_t column = 0; column < patterns_.size(); ++column) {
    for_each_run(patterns_[column], [&](std::size_t part, std::int64_t copies) {
      if (copies > counts[part]) upper[column] = 0;
    });
  }
  const std::vector<double> lower(counts.begin(), counts.end());
  clp_->set_row_lower(model_.get(), lower.data());
  clp_->set_column_upper(model_.get(), upper.data());
}

bool PatternLp::run_simplex(const Deadline& deadline) {
  constexpr int kOptimal = 0;
  constexpr int kOutOfIterations = 3;
  amounts_.clear();
  int status = kOutOfIterations;
  while (status == kOutOfIterations && !deadline.passed()) {
    clp_->primal(model_.get(), 0);
    status = clp_->status(model_.get());
  }
  if (status != kOptimal) return false;
  const double* amounts = clp_->amounts(model_.get());
  amounts_.assign(amounts, amounts + patterns_.size());
  return true;
}

Counts PatternLp::values() const {
  Counts values;
  for (const double dual : std::span(clp_->duals(model_.get()), stock_->parts.size())) {
    values.push_back(std::llround(std::clamp(dual, 0.0, 1.0) * kCardValue));
  }
  return values;
}

}  // namespace gputally::packing
