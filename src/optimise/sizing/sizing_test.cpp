#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "optimise/sizing/model_shape.h"

namespace gputally::sizing {
namespace {

using testing::HasSubstr;

std::string refusal(const Result<ModelShape>& shape) {
  return shape ? "accepted" : shape.error().message;
}

std::string tiny_model(const std::string& more) {
  return R"({"num_hidden_layers": 2, "hidden_size": 8, "num_attention_heads": 4)" + more + "}";
}

TEST(ModelShape, MatchesPublishedModels) {
  const std::string folder = GPUTALLY_ROOT "/../shared/data/model-configs/";
  if (!std::filesystem::exists(folder)) {
    ASSERT_STRNE(std::getenv("CI"), "true") << folder << " is missing";
    GTEST_SKIP() << folder << " is missing";
  }
  struct Case {
    const char* name;
    double kv_bytes;
    double gigabytes;  // The published parameter count in the file's type; zero for no estimate.
  };
  const Case cases[] = {
      {"llama3", 327'680, 141.1},
      {"llama3_1", 327'680, 141.1},
      {"llama3_1_405b", 516'096, 410},
      {"llama3_2_1b", 32'768, 2.47},
      {"mistral_7b_instruct", 131'072, 14.48},
      {"phi3", 393'216, 7.64},
      {"qwen2.5_0.5b", 12'288, 0.988},
      {"qwen2.5_7b", 57'344, 15.23},
      {"qwen2.5_72b", 327'680, 145.4},
      {"qwen3_4b", 147'456, 8.04},
      {"qwen3_8b_fp8", 147'456, 9.44},
      {"gemma_2_9b", 688'128, 36.97},
      {"gemma3", 507'904, 0},
      {"deepseek_v3", 70'272, 0},
      {"gpt_oss_20b", 49'152, 0},
      {"mixtral", 131'072, 0},
      {"qwen3_30b", 98'304, 0},
  };
  for (const Case& c : cases) {
    const Result<ModelShape> shape = read_model_shape(folder + c.name + ".json");
    ASSERT_EQ(refusal(shape), "accepted") << c.name;
    EXPECT_EQ(shape->kv_bytes_per_token, c.kv_bytes) << c.name;
    EXPECT_NEAR(shape->weight_bytes.value_or(0) / 1e9, c.gigabytes, c.gigabytes / 100) << c.name;
  }
}

TEST(ModelShape, SizesTheCacheOfEachKindOfAttention) {
  struct Case {
    const char* name;
    std::string json;
    double kv_bytes;
  };
  const Case cases[] = {
      {"a key for each head", tiny_model(""), 64},
      {"null for a default", tiny_model(R"(, "head_dim": null)"), 64},
      {"a byte-order mark", "\xEF\xBB\xBF" + tiny_model(""), 64},
      {"nested", R"({"text_config": )" + tiny_model("}"), 64},
      {"grouped queries", tiny_model(R"(, "num_key_value_heads": 1)"), 16},
      {"wider heads", tiny_model(R"(, "head_dim": 4)"), 128},
      {"full precision", tiny_model(R"(, "dtype": "float32")"), 128},
      {"latent", tiny_model(R"(, "kv_lora_rank": 4, "qk_rope_head_dim": 1)"), 20},
  };
  for (const Case& c : cases) {
    EXPECT_EQ(parse_model_shape(c.json).value_or(ModelShape{}).kv_bytes_per_token, c.kv_bytes)
        << c.name;
  }
}

TEST(ModelShape, NamesWhatIsWrong) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "is not a JSON object"},
      {"[1]", "is not a JSON object"},
      {R"({"peft_type": "LORA"})", "has no \"num_hidden_layers\""},
      {tiny_model(R"(, "head_dim": 0)"), "\"head_dim\" is not a whole number"},
      {tiny_model(R"(, "head_dim": "64")"), "\"head_dim\" is not a whole number"},
      {std::string(100, '[') + std::string(100, ']'), "nested more than 32"},
      {std::string(5'000'000, ' '), "larger than 4 MiB"},
  };
  for (const auto& [json, want] : cases) {
    EXPECT_THAT(refusal(parse_model_shape(json)), HasSubstr(want));
  }
  EXPECT_THAT(refusal(read_model_shape("absent.json")), HasSubstr("absent.json: cannot be read"));
}

}  // namespace
}  // namespace gputally::sizing
