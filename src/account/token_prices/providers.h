#pragma once

#include <string>
#include <string_view>
#include <vector>

// Traces, LiteLLM and genai-prices each spell a provider in their own way.
namespace gputally::token_prices {

struct Provider {
  std::string id;                     // As genai-prices spells it. Empty where none is named.
  std::vector<std::string> prefixes;  // Of its keys in LiteLLM's file, the likeliest first.
  // Client libraries give this name for any server that speaks the protocol.
  bool may_be_protocol = false;
  bool self_hosted = false;  // It is a serving engine, so no public price applies.
};

// A public API's `host` outranks the `name` that the client library gave.
Provider provider_of(std::string_view name, std::string_view host = {});

}  // namespace gputally::token_prices
