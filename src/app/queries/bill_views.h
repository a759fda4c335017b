#pragma once

#include <cstdint>
#include <string>

#include "app/queries/view.h"
#include "base/render/table.h"

namespace gputally::queries {

std::string bill_text(const billing::Bill& bill, const ViewOptions& options);
std::string bill_json(const billing::Bill& bill, const ViewOptions& options);
std::string bill_csv(const billing::Bill& bill, const ViewOptions& options);
// `waste` is sections to show after the bill's lines.
std::string bill_page(const billing::Bill& bill, const ViewOptions& options,
                      const render::Markup& waste = {});

// The rows and their total as people read them, in a terminal or on a page. Each kind keeps its
// first `most_rows` rows, and the rest of them are summed into one.
render::Table bill_table(const billing::Bill& bill, std::size_t most_rows = SIZE_MAX);

}  // namespace gputally::queries
