#pragma once

#include <string>

#include "app/queries/view.h"
#include "base/render/markup.h"

namespace gputally::queries {

std::string explanation_text(const billing::Explanation& explanation, const ViewOptions& options);
std::string explanation_json(const billing::Explanation& explanation, const ViewOptions& options);
std::string explanation_csv(const billing::Explanation& explanation, const ViewOptions& options);
// The latest stretches and the reasons for them, as a section of a page.
render::Markup explanation_section(const billing::Explanation& explanation);

// A price per GPU-hour as a plain decimal, with as many places as it takes to check a cost by hand.
std::string price_decimal(Money price, const Currency& currency, int most_digits);

}  // namespace gputally::queries
