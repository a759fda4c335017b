#include "app/queries/bill_views.h"

namespace gputally::queries {

std::string view(const billing::Bill& bill, Format format, const ViewOptions& options) {
  switch (format) {
    case Format::json:
      return bill_json(bill, options);
    case Format::csv:
      return bill_csv(bill, options);
    case Format::html:
      return bill_page(bill, options);
    case Format::table:
      break;
  }
  return bill_text(bill, options);
}

}  // namespace gputally::queries
