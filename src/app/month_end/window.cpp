#include "app/month_end/window.h"

#include <fmt/core.h>

#include "account/chargeback/budgets.h"
#include "account/chargeback/invoice.h"

namespace gputally::month_end {

Result<Interval> monthly_window(Interval window, bool asked_for, MonthNeed need,
                                const queries::SourceFacts& source, const Calendar& calendar) {
  if (source.snapshot) {
    return bad_input(fmt::format("{} is about a month, and {} is a single moment", need.flag,
                                 source.description),
                     "Use --ledger, --prometheus or a file with samples over time.");
  }
  const Interval last = calendar.month_of(window.end - Duration{1});
  if (!asked_for && source.bounded) window = {calendar.month_of(window.start).start, last.end};
  if (!asked_for && !source.bounded && need.span == Span::month_so_far) window.start = last.start;

  const bool whole =
      window.start == calendar.month_of(window.start).start && window.end == last.end;
  const bool within_one = chargeback::is_month_so_far(window, calendar);
  if ((whole || need.span == Span::month_so_far) &&
      (within_one || need.span == Span::whole_months)) {
    return window;
  }
  // Without a window, `last` is the month under way, for which nobody has an invoice yet.
  const Instant suggested = asked_for || source.bounded ? last.start : last.start - kDay;
  return bad_input(fmt::format("{} is about {}, and the window runs from {} to {}", need.flag,
                               need.span == Span::whole_months ? "whole months" : "one month",
                               rfc3339(window.start), rfc3339(window.end)),
                   fmt::format("Choose the window as in --month {}.",
                               chargeback::month_name(suggested, calendar)));
}

}  // namespace gputally::month_end
