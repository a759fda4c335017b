#include "account/token_prices/providers.h"

#include <algorithm>

#include "base/core/text.h"

namespace gputally::token_prices {
namespace {

// Each field is a list of words.
struct Spellings {
  std::string_view id;
  std::string_view names;  // What a provider's name may start with.
  std::string_view domains;
  std::string_view prefixes;
};

constexpr Spellings kProviders[] = {
    {"azure", "azure az.ai", "azure.com azure-api.net", "azure azure_ai"},
    {"aws", "aws bedrock amazon", "amazonaws.com", "bedrock bedrock_converse"},
    {"google", "vertex gcp.vertex google-vertex", "aiplatform.googleapis.com", "vertex_ai gemini"},
    {"google", "google gcp gemini", "googleapis.com", "gemini vertex_ai"},
    {"openai", "openai", "openai.com", "openai"},
    {"anthropic", "anthropic", "anthropic.com", "anthropic"},
    {"cerebras", "cerebras", "cerebras.ai", "cerebras"},
    {"cohere", "cohere", "cohere.ai cohere.com", "cohere cohere_chat"},
    {"deepinfra", "deepinfra", "deepinfra.com", "deepinfra"},
    {"deepseek", "deepseek", "deepseek.com", "deepseek"},
    {"fireworks", "fireworks", "fireworks.ai", "fireworks_ai"},
    {"groq", "groq", "groq.com", "groq"},
    {"mistral", "mistral", "mistral.ai", "mistral"},
    {"moonshotai", "moonshot", "moonshot.ai moonshot.cn", "moonshot"},
    {"openrouter", "openrouter", "openrouter.ai", "openrouter"},
    {"perplexity", "perplexity", "perplexity.ai", "perplexity"},
    {"together", "together", "together.xyz together.ai", "together_ai"},
    {"voyageai", "voyage", "voyageai.com", "voyage"},
    {"watsonx", "watsonx ibm.watsonx", "ml.cloud.ibm.com", "watsonx"},
    {"x-ai", "xai x_ai x-ai", "x.ai", "xai"},
};

constexpr std::string_view kEngines =
    "vllm hosted_vllm sglang ollama llama.cpp llama_cpp llamacpp tgi triton kserve lm_studio local "
    "self-hosted self_hosted";

bool starts_with_any(std::string_view name, std::string_view starts) {
  return std::ranges::any_of(split(starts, " "),
                             [&](std::string_view start) { return name.starts_with(start); });
}

bool is_within(std::string_view host, std::string_view domains) {
  return std::ranges::any_of(split(domains, " "), [&](std::string_view domain) {
    if (!host.ends_with(domain)) return false;
    const std::string_view before = host.substr(0, host.size() - domain.size());
    return before.empty() || before.ends_with('.') || before.ends_with('-');
  });
}

Provider spelled(const Spellings& known) {
  const std::vector<std::string_view> prefixes = split(known.prefixes, " ");
  return {.id = std::string(known.id),
          .prefixes = {prefixes.begin(), prefixes.end()},
          .may_be_protocol = known.id == "openai" || known.id == "google"};
}

}  // namespace

Provider provider_of(std::string_view name, std::string_view host) {
  const std::string lower_host = lower_case(host.substr(0, host.find(':')));
  // Any load balancer of a cloud has the cloud's domain.
  const bool is_own_server = lower_host.ends_with("cloudapp.azure.com") ||
                             (lower_host.ends_with("amazonaws.com") && !host.contains("bedrock"));
  for (const Spellings& known : kProviders) {
    if (!is_own_server && is_within(lower_host, known.domains)) return spelled(known);
  }
  const std::string lower = lower_case(trimmed(name));
  for (const Spellings& known : kProviders) {
    if (starts_with_any(lower, known.names)) return spelled(known);
  }
  if (lower.empty()) return {};
  return {.id = lower, .prefixes = {lower}, .self_hosted = starts_with_any(lower, kEngines)};
}

}  // namespace gputally::token_prices
