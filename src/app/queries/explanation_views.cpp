#include "app/queries/explanation_views.h"

namespace gputally::queries {

std::string view(const billing::Explanation& explanation, Format format,
                 const ViewOptions& options) {
  if (format == Format::json) return explanation_json(explanation, options);
  if (format == Format::csv) return explanation_csv(explanation, options);
  return explanation_text(explanation, options);
}

std::string price_decimal(Money price, const Currency& currency, int most_digits) {
  std::string text = to_decimal(price, most_digits);
  for (int digits = most_digits; digits > currency.minor_digits && text.ends_with('0'); --digits) {
    text.pop_back();
  }
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace gputally::queries
