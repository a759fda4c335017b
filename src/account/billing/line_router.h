#pragma once

#include <cstdint>
#include <vector>

#include "account/billing/assessor.h"
#include "account/billing/object_cache.h"

namespace gputally::billing {

// Sends each record to where a builder sums it. Most records repeat a line of the hour before, so
// team, price and `Route` are worked out once for each line and epoch, and then remembered.
template <class Route>
class LineRouter {
 public:
  explicit LineRouter(Assessor& assessor) : assessor_(&assessor) {}

  // For each admitted record with time under the basis, calls `add(record, route)`, where the route
  // is an earlier or new result of `find_route(line, terms)`.
  template <class FindRoute, class Add>
  Result<void> route(const records::Period& period, FindRoute find_route, Add add) {
    TRY(assessor_->enter(period));
    forget_old_lines(period.interval.start);
    look_up(period);
    const records::Basis basis = assessor_->measure().basis;
    const std::uint32_t revision = assessor_->fleet().revision();
    for (std::size_t i = 0; i < period.records.size(); ++i) {
      const records::Record& record = period.records[i];
      const records::GpuTime time = record.amounts[basis].time;
      if (time == 0) continue;
      Entry& entry = *entries_[i];
      if (entry.revision == 0 || (entry.borrows_model && entry.revision != revision)) {
        entry.revision = revision;
        entry.terms = assessor_->assess(*record.line);
        if (entry.terms.admitted) entry.route = find_route(record.line, entry.terms);
      }
      assessor_->caveats().count(*record.line, entry.terms, time);
      if (entry.terms.admitted) add(record, entry.route);
    }
    return {};
  }

 private:
  // Long enough for every cluster to have sent a period, so that no live line is forgotten.
  static constexpr Duration kSweepEvery = 3 * kHour;

  struct Entry {
    bool seen = false;
    bool borrows_model = false;
    std::uint32_t revision = 0;  // The fleet's when the line was assessed; 0 before that.
    Terms terms;
    Route route{};
  };

  void forget_old_lines(Instant now) {
    if (epoch_ != assessor_->epoch()) {
      epoch_ = assessor_->epoch();
      lines_.clear();
    }
    if (now - swept_ < kSweepEvery) return;
    swept_ = now;
    lines_.sweep();
    assessor_->sweep();
  }

  // The fleet sees every card of a period before any is priced, so their order does not matter.
  void look_up(const records::Period& period) {
    entries_.clear();
    for (const records::Record& record : period.records) {
      Entry& entry = lines_[record.line];
      entries_.push_back(&entry);
      if (entry.seen) continue;
      entry.seen = true;
      entry.borrows_model = borrows_model(*record.line->card);
      assessor_->fleet().see(*record.line);
    }
  }

  Assessor* assessor_;
  ObjectCache<records::Line, Entry> lines_;
  std::vector<Entry*> entries_;  // For each record of the current period.
  Assessor::Epoch epoch_;
  Instant swept_ = kDistantPast;
};

}  // namespace gputally::billing
