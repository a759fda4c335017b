#include "app/month_end/corrections.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "account/chargeback/adjust.h"
#include "account/ledger/closed_months.h"
#include "account/ledger/writer.h"
#include "app/month_end/closed.h"
#include "base/core/spelling.h"

namespace gputally::month_end {
namespace {

using chargeback::Account;
using chargeback::Entry;
using chargeback::Sheet;

// What the closes after a month have said of it.
struct Since {
  std::vector<Entry> adjustments;  // With the fields of the month being closed.
  std::optional<chargeback::Reissue> reissue;
  Instant reissued_at = kDistantPast;
};

// Months are met newest first, so all that corrects one is known by the time that it is reached.
void note_corrections(const Account& account, const Sheet& sheet,
                      std::map<std::string, Since>& since) {
  for (const Entry& entry : sheet.entries) {
    if (!entry.corrects.empty()) since[entry.corrects].adjustments.push_back(entry);
  }
  for (const chargeback::Reissue& reissue : account.closure->reissues) {
    Since& known = since[reissue.month];
    if (account.closure->closed_at < known.reissued_at) continue;
    known.reissue = reissue;
    known.reissued_at = account.closure->closed_at;
  }
}

// An hour on a boundary must belong to exactly one month, and one name to one team.
Result<void> check_agreement(const Account& closing, const Account& closed) {
  const billing::Scope& ours = closing.bill.scope;
  const billing::Scope& theirs = closed.bill.scope;
  const std::string& month = closed.closure->month;
  const auto is_near = [](Instant a, Instant b) {
    return a != b && std::chrono::abs(a - b) < 2 * kDay;
  };
  if (is_near(theirs.window.end, ours.window.start) ||
      is_near(ours.window.end, theirs.window.start)) {
    return bad_input(
        fmt::format("{} was closed in the time zone {}, so a month in {} would not meet it", month,
                    theirs.calendar.zone_name(), ours.calendar.zone_name()),
        fmt::format("Add --timezone {}.", theirs.calendar.zone_name()));
  }
  if (closed.closure->cluster != closing.closure->cluster) {
    return bad_input(fmt::format("{} was closed with another --cluster", month),
                     closed.closure->cluster.empty()
                         ? "Leave --cluster out."
                         : "Add --cluster " + closed.closure->cluster + ".");
  }
  if (closed.closure->masked != closing.closure->masked) {
    return bad_input(fmt::format("{} was closed {} --mask, so its names cannot be compared", month,
                                 closed.closure->masked ? "with" : "without"),
                     "Close every month of a ledger in the same way.");
  }
  return {};
}

records::TotalGpuTime time_in(const Sheet& sheet) {
  records::TotalGpuTime time = 0;
  for (const Entry& entry : sheet.entries) {
    time += entry.time;
  }
  return time;
}

class Corrector {
 public:
  Corrector(Account& closing, const Today& today, Instant pruned_before)
      : closing_(&closing), today_(&today), pruned_before_(pruned_before) {}

  // `billed` is the month's own entries and its adjustments so far.
  Result<void> correct(const Account& closed, Sheet billed, const Since& since) {
    const std::string& month = closed.closure->month;
    const billing::Scope& scope = closed.bill.scope;
    if (scope.currency.code != today_->tariff.currency.code) {
      warn(fmt::format("{} was closed in {}, so it is no longer corrected.", month,
                       scope.currency.code));
      return {};
    }
    const billing::BillRequest request{
        .window = scope.window, .basis = scope.basis, .by = closed.bill.by};
    Account fresh =
        TRY(read_fleet(today_->source, {request, billing::Grain::pod}, today_->tariff, {})).account;
    if (pruned_before_ > scope.window.start && time_in(fresh.sheet) < time_in(billed)) {
      pruned_.push_back(month);
      return {};
    }
    fresh.method = closed.method;
    fresh.invoice = since.reissue ? since.reissue->invoice : closed.invoice;
    const bool reissued = take_new_invoice(month, fresh);
    apply_method(fresh, today_->tariff);
    if (!fresh.sheet.total() && closed.sheet.total()) return pass_over_unpriced(month);

    if (reissued) closing_->closure->reissues.push_back({month, *fresh.invoice});
    std::ranges::move(chargeback::adjustments({month, std::move(billed),
                                               grouped(fresh.sheet, closing_->sheet.fields),
                                               reissued, today_->request.reason}),
                      std::back_inserter(closing_->sheet.entries));
    return {};
  }

  void finish() const {
    if (pruned_.empty() || !today_->listeners.notice) return;
    today_->listeners.notice(fmt::format(
        "The hours of {} were pruned, so they are no longer corrected.", list_names(pruned_)));
  }

 private:
  bool take_new_invoice(const std::string& month, Account& fresh) const {
    const chargeback::InvoiceFile& file = today_->invoices;
    const auto given = file.months.find(month);
    if (!file.whole_months || given == file.months.end()) return false;
    if (fresh.invoice && fresh.invoice->asks_the_same_as(given->second)) return false;
    fresh.invoice = given->second;
    return true;
  }

  // A missing price must not pass for a refund.
  Result<void> pass_over_unpriced(const std::string& month) {
    if (std::ranges::count(today_->request.accept, kUnpriced) == 0) {
      return bad_input(
          fmt::format(
              "{} was not closed: today's prices leave some of {} unpriced, so it cannot be "
              "checked for corrections",
              closing_->closure->month, month),
          "Keep earlier prices in the config, with their dates, or pass over it with --accept "
          "unpriced.");
    }
    std::vector<std::string>& accepted = closing_->closure->accepted;
    if (std::ranges::count(accepted, kUnpriced) == 0) accepted.emplace_back(kUnpriced);
    warn(fmt::format("Today's prices leave some of {} unpriced, so it was not corrected.", month));
    return {};
  }

  void warn(std::string warning) { closing_->bill.scope.warnings.push_back(std::move(warning)); }

  Account* closing_;
  const Today* today_;
  Instant pruned_before_;
  std::vector<std::string> pruned_;
};

}  // namespace

Result<void> add_adjustments(Account& closing, sql::Database& ledger, const Today& today) {
  Corrector corrector(closing, today, TRY(ledger::progress_of(ledger, "")).pruned_before);
  std::map<std::string, Since> since;
  std::vector<std::string> months = TRY(ledger::closed_months(ledger));
  std::ranges::reverse(months);
  for (const std::string& month : months) {
    const Account closed = TRY(closed_account(ledger, month));
    TRY(check_agreement(closing, closed));
    Sheet billed = grouped(closed.sheet, closing.sheet.fields);
    note_corrections(closed, billed, since);
    if (month >= closing.closure->month) continue;
    std::erase_if(billed.entries, [](const Entry& entry) { return !entry.corrects.empty(); });
    std::ranges::move(since[month].adjustments, std::back_inserter(billed.entries));
    TRY(corrector.correct(closed, std::move(billed), since[month]));
    since.erase(month);
  }
  corrector.finish();
  return {};
}

}  // namespace gputally::month_end
