#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/core/error.h"

namespace gputally::openai {

// Where an OpenAI-compatible server is.
struct Address {
  bool tls = false;
  std::string host;  // An IPv6 address has no brackets.
  std::uint16_t port = 0;
  std::string authority;  // The host and any port, as written.
  std::string root;       // The path that /metrics follows: empty, or such as "/llama".
  std::string api;        // The path that /models follows, such as "/llama/v1".
  bool chat = true;       // False if the URL named /completions and not /chat/completions.

  [[nodiscard]] std::string url(std::string_view path) const;
  [[nodiscard]] std::string completions_path() const;
};

// Takes the server's root, its /v1, or the whole URL of either kind of completions.
Result<Address> parse_address(std::string_view url);

}  // namespace gputally::openai
