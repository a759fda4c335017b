#pragma once

#include <string>

#include "app/queries/patches.h"
#include "app/queries/view.h"
#include "base/render/markup.h"
#include "optimise/waste/waste.h"

namespace gputally::queries {

// `patches` are those that were written, if any were asked for.
std::string view(const waste::Report& report, const PatchSet& patches, Format format,
                 const ViewOptions& options);

std::string waste_text(const waste::Report& report, const PatchSet& patches,
                       const ViewOptions& options);
std::string waste_json(const waste::Report& report, const PatchSet& patches,
                       const ViewOptions& options);
std::string waste_page(const waste::Report& report, const PatchSet& patches,
                       const ViewOptions& options);

// The ranked list under the four figures, and the picture of the nodes, for the bill's page.
render::Markup waste_sections(const waste::Report& report);

}  // namespace gputally::queries
