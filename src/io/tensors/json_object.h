#pragma once

#include <simdjson.h>

#include <string>

#include "base/core/error.h"

// Private to this folder.
namespace gputally::tensors {

inline constexpr const char* kFetchAgain = "The file is damaged: download or save it again.";

// The object lives as long as `parser`.
inline Result<simdjson::dom::object> parse_object(simdjson::dom::parser& parser,
                                                  const std::string& text,
                                                  const std::string& place) {
  simdjson::dom::object object;
  if (const simdjson::error_code error = parser.parse(text).get(object)) {
    return bad_input(place + " is not a JSON object: " + simdjson::error_message(error),
                     kFetchAgain);
  }
  return object;
}

}  // namespace gputally::tensors
