#pragma once

#include <array>
#include <functional>
#include <optional>

#include "optimise/planning/local_search.h"
#include "optimise/planning/slices.h"

namespace gputally::planning {

// The search for a schedule on given pools, or for a proof that there is none. It can be resumed.
// It always has two lines of search, so that its result does not depend on the machine's cores.
class Attempt {
 public:
  // The tasks of a `hint`, a schedule for other pools or deadlines, start in the same order.
  // `instance` must outlive this.
  Attempt(const Instance& instance, Sizes sizes, const Placements* hint, const Deadline& deadline);
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt() = default;

  void look_for_overload(Effort effort, const Deadline& deadline);
  // Searches on until there is a verdict, or `effort` more is spent.
  void search(Effort effort, const Deadline& deadline);

  [[nodiscard]] Verdict verdict() const { return verdict_; }
  [[nodiscard]] bool open() const { return verdict_ == Verdict::unknown; }
  // If the tasks do not fit, the best that was found, with some left out.
  [[nodiscard]] const Placements& placements() const;
  // Only if the tasks do not fit.
  [[nodiscard]] Proof proof(const Deadline& deadline) const;

 private:
  void on_both_lines(const std::function<void(std::size_t)>& work, Effort effort);
  void take_turn(Effort effort, const Deadline& deadline);
  void try_every_order(Effort effort, const Deadline& deadline);
  void try_whole(Effort effort, const Deadline& deadline);
  void try_group(Group group, Effort effort, const Deadline& deadline);

  const Instance& instance_;
  Sizes sizes_;
  Fleet fleet_;
  std::array<LocalSearch, 2> lines_;
  int turns_ = 0;
  Effort spent_ = 0;
  Effort spent_on_whole_ = 0;
  std::size_t spots_tried_ = 0;

  Verdict verdict_ = Verdict::unknown;
  std::optional<Placements> found_by_order_;
  std::optional<Proof> overload_;
  Group without_order_;
  std::optional<Slices> slices_;  // Where they are searched, and so what that group is of.
};

}  // namespace gputally::planning
