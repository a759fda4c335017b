#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "account/token_prices/price_book.h"
#include "base/core/calendar.h"

namespace gputally::token_prices {
namespace {

using records::Tokens;

constexpr const char* kLiteLlm = R"({
  "sample_spec": {"input_cost_per_token": "a text"},
  "gpt": {"litellm_provider": "openai", "input_cost_per_token": 4e-7, "output_cost_per_token": 1.6e-6,
          "cache_read_input_token_cost": 1e-7, "input_cost_per_token_batches": 1},
  "azure/gpt": {"litellm_provider": "azure", "input_cost_per_token": 5e-7, "output_cost_per_token": 0},
  "groq/other": {"litellm_provider": "groq", "input_cost_per_token": 1e-6, "output_cost_per_token": 0},
  "long": {"litellm_provider": "anthropic", "input_cost_per_token": 3e-6, "output_cost_per_token": 1.5e-5,
           "cache_creation_input_token_cost": 3.75e-6, "cache_creation_input_token_cost_above_1hr": 1,
           "input_cost_per_token_above_200k_tokens": 6e-6, "output_cost_per_token_above_200k_tokens": 2.25e-5,
           "input_cost_per_token_above_200k_tokens_priority": 1,
           "cache_creation_input_token_cost_above_200k_tokens": 7.5e-6},
  "claude": {"litellm_provider": "anthropic", "input_cost_per_token": 3e-6, "output_cost_per_token": 0},
  "amazon.nova": {"litellm_provider": "bedrock", "input_cost_per_token": 1e-6, "output_cost_per_token": 0},
  "xai/grok": {"litellm_provider": "xai", "input_cost_per_token": 1e-6, "output_cost_per_token": 0,
               "input_cost_per_token_above_128k_tokens": 2e-6},
  "ranged": {"tiered_pricing": [
      {"range": [0, 1000.0], "input_cost_per_token": 1e-6, "output_cost_per_token": 0},
      {"range": [1000.0, 9000], "input_cost_per_token": 2e-6, "output_cost_per_token": 0}]},
  "thinker": {"input_cost_per_token": 0, "output_cost_per_token": 1e-6, "output_cost_per_reasoning_token": 3e-6},
  "tiny": {"mode": "embedding", "input_cost_per_token": 1.3e-10},
  "half": {"mode": "chat", "input_cost_per_token": 1e-6},
  "ollama/llama": {"litellm_provider": "ollama", "input_cost_per_token": 0, "output_cost_per_token": 0}
})";

constexpr const char* kGenAi = R"([
  {"id": "openai", "model_match": {"regex": "^o[134]"}, "models": [
    {"id": "o3", "match": {"or": [{"equals": "O3"}, {"starts_with": "o3-x"}]}, "prices": [
      {"prices": {"input_mtok": 10}}, {"constraint": {"start_date": "2025-06-10"}, "prices": {"input_mtok": 2}}]},
    {"id": "blank", "match": {"equals": "blank"}, "prices": {}}]},
  {"id": "azure", "fallback_model_providers": ["openai"], "models": []},
  {"id": "deepseek", "models": [
    {"id": "night", "match": {"contains": "night"}, "prices": [{"prices": {"input_mtok": 2}},
      {"constraint": {"start_time": "16:30:00Z", "end_time": "00:30:00Z"}, "prices": {"input_mtok": 1}}]},
    {"id": "long", "match": {"ends_with": "long"}, "prices": {"requests_kcount": 5,
      "input_mtok": {"base": 1, "tiers": [{"start": 200000, "price": 2}]}}}]}
])";

constexpr const char* kTable = R"(token_prices:
  "own-*": {input: 9, output: 9}
  own-a: {input: $1, output: "2,50"}
  own-long:
    {input: 3, output: 15, cache_write: 3.75,
     tiers: [{above: 200k, input: 6, output: 22.50, cache_write: 7.50}]}
)";

// In millionths, or "unpriced", or why the file is refused.
std::string cost_in(const char* file, const Callee& callee, const Tokens& tokens,
                    const char* time) {
  PriceBook book;
  if (const Result<void> added = book.add_file(file, "f"); !added) return added.error().message;
  const OwnPrice* own = book.find_own(callee);
  const ModelPrice* price = own != nullptr ? &own->price : book.find_listed(callee);
  if (price == nullptr) return "unpriced";
  return to_decimal({price->cost_of(tokens, *Calendar().parse_time(time)) / 1000}, 3);
}

TEST(TokenPrices, PricesEachCallInMillionths) {
  struct Case {
    const char* name;
    const char* file;
    Callee callee;
    Tokens tokens;
    const char* want;
    const char* time = "2026-01-01T12:00:00Z";
  };
  const Case cases[] = {
      {"cache reads have their own rate", kLiteLlm, {"openai", "gpt"}, {10, 100, 0, 1}, "15.600"},
      {"cache writes fall back on input", kLiteLlm, {"openai", "gpt"}, {0, 0, 10, 0}, "4.000"},
      {"reasoning is a part of output", kLiteLlm, {"", "gpt"}, {0, 0, 0, 1970, 956}, "3152.000"},
      {"reasoning may have its own rate", kLiteLlm, {"", "thinker"}, {0, 0, 0, 10, 4}, "18.000"},
      {"a date and letter case do not matter",
       kLiteLlm,
       {"OpenAI", "GPT-2025-04-14"},
       {10},
       "4.000"},
      {"the model asked for stands in", kLiteLlm, {"openai", "gpt-x7", "gpt"}, {10}, "4.000"},
      {"a reseller has its own price", kLiteLlm, {"azure.ai.openai", "gpt"}, {10}, "5.000"},
      {"the host names the reseller",
       kLiteLlm,
       {"openai", "gpt", "", "a.openai.azure.com"},
       {10},
       "5.000"},
      {"a reseller never has the maker's", kLiteLlm, {"groq", "gpt"}, {10}, "unpriced"},
      {"but Bedrock's Claude has", kLiteLlm, {"aws.bedrock", "claude"}, {10}, "30.000"},
      {"a router's prefix is read", kLiteLlm, {"gcp.vertex.agent", "openai/gpt"}, {10}, "4.000"},
      {"a longer name is another model", kLiteLlm, {"openai", "gpt-pro"}, {10}, "unpriced"},
      {"an engine has no public price", kLiteLlm, {"vllm", "gpt"}, {10}, "unpriced"},
      {"a local model is not free", kLiteLlm, {"", "ollama/llama"}, {10}, "unpriced"},
      {"half a price is none", kLiteLlm, {"", "half"}, {10}, "unpriced"},
      {"a price below a billionth is kept", kLiteLlm, {"", "tiny"}, {100}, "0.013"},
      {"the threshold itself is the base", kLiteLlm, {"", "long"}, {200'000}, "600000.000"},
      {"cache writes choose the tier", kLiteLlm, {"", "long"}, {1, 0, 585'659, 2}, "4392493.500"},
      {"xAI's tier starts at its threshold", kLiteLlm, {"x_ai", "grok"}, {128'000}, "256000.000"},
      {"ranges are tiers", kLiteLlm, {"", "ranged"}, {1001}, "2002.000"},
      {"the last price in force wins", kGenAi, {"", "o3"}, {1}, "2.000"},
      {"an old call has the old price", kGenAi, {"", "o3"}, {1}, "10.000", "2025-06-09"},
      {"a provider falls back on another", kGenAi, {"azure", "o3-xl"}, {1}, "2.000"},
      {"no prices are no price", kGenAi, {"openai", "blank"}, {1}, "unpriced"},
      {"hours pass midnight", kGenAi, {"deepseek", "night"}, {1}, "1.000", "2026-01-01T00:29:00Z"},
      {"their end is exclusive",
       kGenAi,
       {"deepseek", "night"},
       {1},
       "2.000",
       "2026-01-01T00:30:00Z"},
      {"a tier and a fee", kGenAi, {"deepseek", "long"}, {1, 200'000}, "405002.000"},
      {"a name outranks a glob", kTable, {"", "own-a"}, {1, 1, 0, 1}, "4.500"},
      {"a glob takes the rest", kTable, {"", "own-b"}, {1}, "9.000"},
      {"own tiers cover the cache", kTable, {"", "own-long"}, {1, 0, 585'659, 2}, "4392493.500"},
  };
  for (const Case& c : cases) {
    EXPECT_EQ(cost_in(c.file, c.callee, c.tokens, c.time), c.want) << c.name;
  }
}

TEST(TokenPrices, RefusesWithThePlace) {
  const std::pair<std::string, const char*> cases[] = {
      {"{\n\"a\": {\"input_cost", "f:2: the JSON is cut short"},
      {"{\n\n,}", "f:3: the JSON is not valid"},
      {R"({"a": 1e999})", "f: a number is too large"},
      {R"({"a": {"input_cost_per_token": -1}})", "f: a: input_cost_per_token is not a price"},
      {R"({"resourceSpans": []})", "f: no entry has"},
      {"[1]", "f: an item is not a provider"},
      {std::string(5000, '[') + std::string(5000, ']'), "f: an item is not a provider"},
      {R"([{"id": "p", "models": [{"id": "m", "match": {"like": "m"}}]}])", "f: p/m: \"like\""},
      {"", "f: it has no token prices"},
      {"currency: EUR\ntoken_prices: {a: {input: 1, output: 1}}", "f: its prices are in EUR"},
      {"token_prices:\n  a: {input: 1}", "f:2: the price has no output rate"},
      {"token_prices:\n  a: {input: -1, output: 1}", "f:2: \"-1\" is negative"},
      {"token_prices:\n  a: {served_by: llama}", "f:2: \"llama\" is not a namespace and"},
      {"token_prices:\n  a: {served_by: n/w, input: 1}", "f:2: the model has both"},
      {"token_prices:\n  a: {served_by: n/w}\n  A: {served_by: n/w}", "f:3: \"A\" is already"},
      {"token_prices:\n- {input: 1, output: 1}", "f:2: the price names no model"},
      {"token_prices:\n  a: {input: 1, output: 1, cache_read: 1,\n"
       "      tiers: [{above: 9, input: 2, output: 2}]}",
       "f:3: the price has a cache_read rate, and this tier has none"},
  };
  for (const auto& [text, want] : cases) {
    EXPECT_THAT(cost_in(text.c_str(), {}, {}, "2026-01-01"), testing::StartsWith(want));
  }
}

}  // namespace
}  // namespace gputally::token_prices
