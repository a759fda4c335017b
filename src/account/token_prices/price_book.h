#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "account/token_prices/price_list.h"
#include "base/config/token_price.h"

namespace gputally::token_prices {

// What a call says of its model. Any part may be empty.
struct Callee {
  std::string_view provider;
  std::string_view model;
  std::string_view requested_model;
  std::string_view host;
};

// An entry of the user's own table.
struct OwnPrice {
  config::TokenPrice written;
  ModelPrice price;  // Without rates for a self-hosted model.
};

// All the token prices that the user gave. What it finds lives as long as it does.
class PriceBook {
 public:
  explicit PriceBook(Currency currency = {}) : currency_(std::move(currency)) {}

  void add(const std::vector<config::TokenPrice>& table);
  // LiteLLM's file, the data of genai-prices or a gputally.yaml, told apart by their content.
  Result<void> add_file(std::string_view text, const std::string& path);

  [[nodiscard]] bool empty() const { return own_.empty() && lists_.empty(); }

  [[nodiscard]] const std::deque<OwnPrice>& own() const { return own_; }

  // A name outranks a glob, then an entry with a provider one without, then the earlier entry.
  [[nodiscard]] const OwnPrice* find_own(const Callee& callee) const;
  // From the first public file that has one.
  [[nodiscard]] const ModelPrice* find_listed(const Callee& callee) const;

 private:
  Currency currency_;
  std::deque<OwnPrice> own_;
  std::vector<std::unique_ptr<PriceList>> lists_;
};

}  // namespace gputally::token_prices
