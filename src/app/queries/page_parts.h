#pragma once

#include <vector>

#include "app/queries/figures_words.h"
#include "base/render/markup.h"

// The parts that the pages of the bill and of waste share.
namespace gputally::queries {

render::Markup notices_html(const billing::Scope& scope, const ViewOptions& options,
                            const std::vector<Notice>& more = {});
render::Markup facts_html(const std::vector<Fact>& facts);
// A section, or nothing where there are none.
render::Markup warnings_html(const billing::Scope& scope);

}  // namespace gputally::queries
