#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "app/queries/figures_words.h"
#include "app/queries/view.h"
#include "base/render/links.h"

namespace gputally::queries {

// What a command adds to a bill's text or page.
struct BillExtras {
  std::vector<Notice> notices;
  std::optional<render::Table> lines;  // In place of the bill's own table.
  std::string heading = "GPU bill";    // Of a page,
  render::Links links;                 // as are these.
};

std::string bill_text(const billing::Bill& bill, const ViewOptions& options,
                      const BillExtras& extras = {});
std::string bill_json(const billing::Bill& bill, const ViewOptions& options);
std::string bill_csv(const billing::Bill& bill, const ViewOptions& options);
// The same, before it is written out.
render::Table bill_records(const billing::Bill& bill, const ViewOptions& options);
// `waste` is sections to show after the bill's lines.
std::string bill_page(const billing::Bill& bill, const ViewOptions& options,
                      const render::Markup& waste = {}, const BillExtras& extras = {});

// The rows and their total as people read them, in a terminal or on a page. Each kind keeps its
// first `most_rows` rows, and the rest of them are summed into one.
render::Table bill_table(const billing::Bill& bill, std::size_t most_rows = SIZE_MAX);

}  // namespace gputally::queries
