#pragma once

#include <string>
#include <vector>

#include "base/core/time.h"

namespace gputally::http {

struct ClientOptions {
  std::string bearer_token;
  std::string basic_credentials;  // "user:password".
  std::string ca_file;
  std::string client_certificate_file;
  std::string client_key_file;
  std::vector<std::string> headers;  // Each as "Name: value".
  Duration timeout = 2 * kMinute;    // For one attempt.
  int retries = 4;
};

}  // namespace gputally::http
