#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/core/error.h"
#include "io/http/client.h"

namespace gputally::http {

// Refuses options that cannot work or could forge a header, without quoting any secret.
Result<void> check_options(const ClientOptions& options);
Result<void> check_headers(const std::vector<std::string>& headers);

// Some servers quote a request's headers in their errors, and we quote their errors.
void blank_secrets(std::string& text, const ClientOptions& options, std::string_view url);

}  // namespace gputally::http
