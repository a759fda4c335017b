#pragma once

#include <string>

#include "base/render/markup.h"

namespace gputally::render {

// What a server puts around a report.
struct Frame {
  Markup head;  // Styles and scripts. It replaces the rule that the page may load nothing.
  Markup top;   // Above the report.
};

// `document` is a result of page().
std::string framed(std::string document, const Frame& frame);

}  // namespace gputally::render
