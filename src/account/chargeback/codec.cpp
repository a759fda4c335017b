#include "account/chargeback/codec.h"

#include <algorithm>

#include "account/chargeback/archive.h"
#include "account/ledger/packing.h"

namespace gputally::chargeback {
namespace archive {

// This is the stored format. A member's place is its field number: append, and never reorder.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GPUTALLY_STORED(Type, ...)                \
  template <>                                     \
  struct Stored<Type> {                           \
    static void fields(auto& archive, auto& it) { \
      archive(__VA_ARGS__);                       \
    }                                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

GPUTALLY_STORED(Money, it.nanos);
GPUTALLY_STORED(Interval, it.start, it.end);
GPUTALLY_STORED(Currency, it.code, it.minor_digits);
GPUTALLY_STORED(billing::Activity, it.at(0), it.at(1), it.at(2), it.at(3), it.at(4), it.at(5));
GPUTALLY_STORED(billing::ActivitySums::Sum, it.weight, it.weighted);
GPUTALLY_STORED(billing::ActivitySums, it.sums.at(0), it.sums.at(1), it.sums.at(2), it.sums.at(3),
                it.sums.at(4), it.sums.at(5));
GPUTALLY_STORED(billing::Figures, it.gpu_hours, it.estimated_gpu_hours, it.busy_gpu_hours,
                it.activity, it.kilowatt_hours, it.cost);
GPUTALLY_STORED(billing::Scope, it.window, it.calendar, it.covered, it.uncovered, it.currency,
                it.basis, it.price_note, it.warnings);
GPUTALLY_STORED(billing::Bill, it.scope, it.by, it.gpus, it.total, it.held_gpu_hours,
                it.has_prices);
GPUTALLY_STORED(Entry, it.kind, it.key, it.time, it.estimated, it.activity, it.millijoules,
                it.exact, it.cost, it.booking, it.invoiced_as, it.spread, it.corrects, it.reason);
GPUTALLY_STORED(Sheet, it.fields, it.entries);
GPUTALLY_STORED(Method, it.effective_price, it.matched_only, it.spread);
GPUTALLY_STORED(InvoiceLine, it.name, it.amount);
GPUTALLY_STORED(Invoice, it.file, it.by_node, it.lines, it.other, it.other_rows, it.others);
GPUTALLY_STORED(PoolBalance, it.pool, it.time, it.computed, it.invoiced);
GPUTALLY_STORED(Reconciliation, it.invoiced, it.pools, it.without_usage, it.lines_without_usage,
                it.not_invoiced);
GPUTALLY_STORED(BudgetState, it.team, it.amount, it.spent, it.projected);
GPUTALLY_STORED(Finding, it.team, it.kind, it.name_space, it.workload, it.summary, it.action,
                it.cost);
GPUTALLY_STORED(Previous, it.month, it.closed, it.complete, it.sheet);
GPUTALLY_STORED(Reissue, it.month, it.invoice);
GPUTALLY_STORED(Closure, it.month, it.closed_at, it.program, it.accepted, it.config_file,
                it.config_text, it.price_flags, it.cluster, it.masked, it.reissues);
GPUTALLY_STORED(Account, it.bill, it.simulated, it.source, it.method, it.sheet, it.invoice,
                it.reconciliation, it.budgets, it.previous, it.findings, it.looked_for_waste,
                it.closure);
GPUTALLY_STORED(records::Card, it.uuid, it.index, it.model, it.ordinal);
GPUTALLY_STORED(records::Node, it.cluster, it.name);
GPUTALLY_STORED(records::Pod, it.name_space, it.name, it.workload_kind, it.workload_name);
GPUTALLY_STORED(records::Line, it.card, it.node, it.pod, it.mig_profile, it.kind, it.evidence,
                it.rule, it.estimated, it.exclusive);
GPUTALLY_STORED(billing::Stretch, it.line, it.interval, it.team, it.team_reason, it.share, it.price,
                it.price_reason, it.figures);

}  // namespace archive

namespace {

template <class T>
std::string pack(const T& value) {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  archive::Writer writer(message);
  writer(value);
  return ledger::compress(bytes);
}

template <class T>
std::optional<T> unpack(std::string_view packed) try {
  std::string bytes;
  if (!ledger::decompress(packed, bytes)) return std::nullopt;
  T value;
  archive::Reader reader{protozero::pbf_reader(bytes)};
  reader(value);
  return value;
} catch (const protozero::exception&) {
  return std::nullopt;
}

bool is_sound(const Sheet& sheet) {
  return std::ranges::all_of(sheet.entries, [&](const Entry& entry) {
    return entry.key.size() == sheet.fields.size() && entry.kind <= records::kLastKind &&
           entry.booking <= kLastBooking;
  });
}

bool is_sound(const billing::Stretch& stretch) {
  const records::Line* line = stretch.line.get();
  return line != nullptr && line->card && line->node && line->pod &&
         line->kind <= records::kLastKind && line->evidence <= records::kLastEvidence &&
         line->rule <= records::kLastRule;
}

}  // namespace

std::string encode(const Account& account) {
  return pack(account);
}

std::optional<Account> decode_account(std::string_view packed) {
  std::optional<Account> account = unpack<Account>(packed);
  const bool sound = account && account->closure && is_sound(account->sheet) &&
                     account->bill.scope.basis <= records::kBases.back() &&
                     (!account->previous || is_sound(account->previous->sheet));
  return sound ? std::move(account) : std::nullopt;
}

std::string encode(const std::vector<billing::Stretch>& stretches) {
  return pack(stretches);
}

std::optional<std::vector<billing::Stretch>> decode_stretches(std::string_view packed) {
  auto stretches = unpack<std::vector<billing::Stretch>>(packed);
  const bool sound =
      stretches && std::ranges::all_of(*stretches, [](const auto& one) { return is_sound(one); });
  return sound ? std::move(stretches) : std::nullopt;
}

}  // namespace gputally::chargeback
