#pragma once

#include <string>

#include "app/month_end/selection.h"
#include "app/queries/view.h"
#include "base/render/markup.h"

// An account as the text that a command prints or a server sends. It is the bill's own output, with
// more rows, columns and sections.
namespace gputally::month_end {

// `waste` is more sections for the page.
std::string view(const Shown& shown, queries::Format format, const render::Markup& waste = {});

std::string view(const billing::Explanation& explanation, const chargeback::Account& closed,
                 queries::Format format);

// FOCUS 1.2, as CSV. It has no way to say that a cost is unknown, so that is refused.
Result<std::string> focus_csv(const Shown& shown);

std::string account_json(const Shown& shown);
std::string explanation_json(const billing::Explanation& explanation,
                             const chargeback::Account& closed);

inline queries::ViewOptions options_of(const chargeback::Account& account) {
  return {.simulated = account.simulated, .source = account.source};
}

}  // namespace gputally::month_end
