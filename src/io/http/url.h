#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/core/error.h"

namespace gputally::http {

// A URL for messages: without credentials, query or fragment, any of which may be secret.
std::string shown_url(std::string_view url);

// Refuses all but http:// and https:// URLs with a host.
Result<void> check_url(std::string_view url);

// As application/x-www-form-urlencoded, which also serves as a query string.
std::string form_encoded(const std::vector<std::pair<std::string, std::string>>& fields);
// The reverse. A name without "=" gets the value `bare`.
Result<std::vector<std::pair<std::string, std::string>>> form_decoded(std::string_view form,
                                                                      std::string_view bare = {});

}  // namespace gputally::http
