#pragma once

#include <cstdint>
#include <string>

#include "account/billing/bill.h"

// A result as the text that a command prints or a server sends.
namespace gputally::queries {

enum class Format : std::uint8_t { table, json, csv, html };

struct ViewOptions {
  bool simulated = false;
  std::string source;  // What was read, for the page's footer. It must hold no credentials.
};

// Scope::warnings are in JSON and HTML only: with the others, they go to standard error.
// HTML has charts over time only if the bill has a trend.
std::string view(const billing::Bill& bill, Format format, const ViewOptions& options);

// There is no page for an explanation: Format::html gives the table.
std::string view(const billing::Explanation& explanation, Format format,
                 const ViewOptions& options);

}  // namespace gputally::queries
