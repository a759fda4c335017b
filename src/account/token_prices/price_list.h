#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "account/token_prices/model_price.h"
#include "account/token_prices/providers.h"
#include "base/core/error.h"

namespace gputally::token_prices {

// A public file of prices, in USD. Models are asked for in lower case, and null is no price.
class PriceList {
 public:
  PriceList() = default;
  PriceList(const PriceList&) = delete;
  PriceList& operator=(const PriceList&) = delete;
  virtual ~PriceList() = default;

  [[nodiscard]] virtual bool knows(const Provider& provider) const = 0;
  [[nodiscard]] virtual const ModelPrice* find(const Provider& provider,
                                               const std::string& model) const = 0;
  // At the price of whoever makes it.
  [[nodiscard]] virtual const ModelPrice* find_by_name(const std::string& model) const = 0;
};

// LiteLLM's model_prices_and_context_window.json.
Result<std::unique_ptr<PriceList>> read_litellm(std::string_view text, const std::string& path);
// The data.json of pydantic/genai-prices.
Result<std::unique_ptr<PriceList>> read_genai_prices(std::string_view text,
                                                     const std::string& path);

}  // namespace gputally::token_prices
