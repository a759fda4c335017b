#include <fmt/core.h>

#include <algorithm>

#include "app/queries/bill_views.h"
#include "app/queries/figures_text.h"
#include "app/queries/figures_words.h"
#include "base/render/numbers.h"

namespace gputally::queries {
namespace {

std::string scope_text(const billing::Scope& scope) {
  std::string text = window_words(scope);
  if (!scope.filter_note.empty()) text += ", only " + scope.filter_note;
  if (scope.basis != records::Basis::memory) {
    text += fmt::format(", basis {}", records::name_of(scope.basis));
  }
  return render::wrap(text);
}

std::vector<Note> notes_of(const billing::Bill& bill) {
  std::vector<Note> notes;
  for (const records::Kind kind : kinds_in(bill)) {
    if (kind == records::Kind::held) continue;
    notes.push_back({std::string(records::name_of(kind)), std::string(meaning_of(kind))});
  }
  if (bill.total.estimated_gpu_hours > 0) {
    notes.push_back({"≈", fmt::format("Includes estimated shares, {} GPU-hours in all.",
                                      render::number(bill.total.estimated_gpu_hours,
                                                     hour_digits(bill.total.gpu_hours)))});
  }
  const auto has_unknown = [&](const billing::Row& row) {
    return !busy_share(row.figures) || (bill.has_prices && !row.figures.cost);
  };
  if (std::ranges::any_of(bill.rows, has_unknown)) {
    notes.push_back({std::string(render::kUnknown),
                     "Not known. A row has activity only while it has a card or MIG instance to "
                     "itself."});
  }
  if (const std::string prices = price_words(bill); !prices.empty())
    notes.push_back({"Prices", prices});
  return notes;
}

}  // namespace

std::string bill_text(const billing::Bill& bill, const ViewOptions& options,
                      const BillExtras& extras) {
  std::string out = notices_text(bill.scope, options, extras.notices);
  out += facts_text(facts_of(bill)) + "\n" + scope_text(bill.scope) + "\n";
  out += render::to_text(extras.lines ? *extras.lines : bill_table(bill));
  const std::string notes = notes_text(notes_of(bill));
  return notes.empty() ? out : out + "\n" + notes;
}

}  // namespace gputally::queries
