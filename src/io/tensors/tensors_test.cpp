#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <numeric>
#include <random>

#include "io/tensors/checkpoint.h"
#include "io/tensors/safetensors.h"

namespace gputally::tensors {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class TensorFiles : public testing::Test {
 protected:
  TensorFiles() { std::filesystem::create_directory(folder_); }
  ~TensorFiles() override { std::filesystem::remove_all(folder_); }

  Path put(const std::string& name, const std::string& bytes) {
    OutputFile file = *OutputFile::create(folder_ / name);
    EXPECT_TRUE(file.write(bytes));
    return folder_ / name;
  }

  Path folder_ = testing::TempDir() + "tensors-" + std::to_string(getpid());
};

std::string file_of(const std::string& header, std::size_t data_bytes) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header +
         std::string(data_bytes, '\0');
}

std::string entry(const std::string& name, const std::string& shape, const std::string& offsets) {
  return '"' + name + R"(":{"dtype":"F16","shape":[)" + shape + R"(],"data_offsets":[)" + offsets +
         "]}";
}

float through(FloatType type, float value) {
  widen(type, narrowed(type, {&value, 1}).data(), {&value, 1});
  return value;
}

TEST(Floats, EverySixteenBitValueComesBack) {
  std::vector<std::uint16_t> all(1U << 16U);
  std::iota(all.begin(), all.end(), 0);
  const std::string bytes(reinterpret_cast<const char*>(all.data()), 2 * all.size());
  for (const auto& [type, nans] : {std::pair(FloatType::bf16, 254), {FloatType::f16, 2046}}) {
    std::vector<float> values(all.size());
    widen(type, bytes.data(), values);
    const std::string back = narrowed(type, values);
    EXPECT_EQ(std::ranges::count_if(values, [](float value) { return std::isnan(value); }), nans);
    for (std::size_t index = 0; index < all.size(); ++index) {
      if (std::isnan(values[index])) continue;
      ASSERT_EQ(back.substr(2 * index, 2), bytes.substr(2 * index, 2)) << index;
    }
  }
}

TEST(Floats, RoundToTheNearestAndTiesToEven) {
  EXPECT_EQ(through(FloatType::bf16, 1 + 0x1p-8F), 1);
  EXPECT_EQ(through(FloatType::bf16, 1 + 0x3p-8F), 1 + 0x1p-6F);
  EXPECT_EQ(through(FloatType::f16, -1 - 0x1.1p-11F), -1 - 0x1p-10F);
  EXPECT_EQ(through(FloatType::f16, 0x3p-25F), 0x1p-23F);
  EXPECT_EQ(through(FloatType::f16, 65519), 65504);
  EXPECT_TRUE(std::isinf(through(FloatType::f16, 65520)));
}

TEST_F(TensorFiles, WhatIsWrittenIsRead) {
  const std::vector<float> values{1, -2, 0.5};
  const auto write = [&](OutputFile& file) { return file.write(narrowed(FloatType::f16, values)); };
  const Path path = folder_ / "file";
  ASSERT_TRUE(write_safetensors(path, {{"a \"b\"", FloatType::f16, {1, 3}, write}}, {{"k", "v"}}));
  Result<Safetensors> read = open_safetensors(path);
  ASSERT_TRUE(read);
  EXPECT_EQ(read->metadata["k"], "v");
  EXPECT_THAT(read->tensors["a \"b\""].shape, ElementsAre(1, 3));
  EXPECT_EQ(*read->tensors["a \"b\""].values(), values);
}

TEST_F(TensorFiles, EmptyAndScalarTensorsAreValid) {
  const std::string header = "{" + entry("a", "0,5", "0,0") + "," + entry("b", "", "0,2") + "}";
  EXPECT_TRUE(open_safetensors(put("file", file_of(header, 2))));
}

TEST_F(TensorFiles, DamageIsNamed) {
  const std::string first = entry("a", "2", "0,4");
  const std::pair<std::string, std::string> cases[] = {
      {"", "too short"},
      {"<html>Not found</html>", "not a safetensors file"},
      {"PK\3\4 and the rest of an archive", "pickled"},
      {file_of("{" + first + "}", 4).substr(0, 20), "truncated inside its header"},
      {file_of("[]", 0), "not a JSON object"},
      {file_of(std::string(5000, '['), 0), "not a JSON object"},
      {file_of("{" + first + "}", 3), "a ends at byte 4"},
      {file_of("{" + first + "}", 5), "1 bytes follow"},
      {file_of("{" + first + "," + first + "}", 4), "a is listed twice"},
      {file_of("{" + first + "," + entry("b", "2", "2,6") + "}", 6), "b overlaps"},
      {file_of("{" + first + "," + entry("b", "2", "6,10") + "}", 10), "b follows a hole"},
      {file_of("{" + entry("a", "3", "0,4") + "}", 4), "does not fit its offsets"},
      {file_of("{" + entry("a", "2", "4,0") + "}", 4), "does not fit its offsets"},
      {file_of("{" + entry("a", "4294967296,4294967296", "0,0") + "}", 0), "does not fit"},
      {file_of("{" + entry("a", "-2", "0,4") + "}", 4), "lacks a dtype, a shape"},
  };
  for (const auto& [bytes, words] : cases) {
    const Result<Safetensors> read = open_safetensors(put("file", bytes));
    ASSERT_FALSE(read) << words;
    EXPECT_THAT(read.error().message, HasSubstr(words));
    EXPECT_THAT(read.error().message, HasSubstr(folder_.string()));
  }
}

TEST_F(TensorFiles, WhateverOpensAfterRandomDamageCanBeRead) {
  const std::string whole =
      file_of("{" + entry("a", "2,3", "0,12") + "," + entry("b", "4", "12,20") + "}", 20);
  std::mt19937 random(1);
  int opened = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = "0129,[]{}\"-e\xff"[random() % 14];
    const Result<Safetensors> read = open_safetensors(put("file", bytes));
    if (!read) continue;
    ++opened;
    for (const auto& [name, tensor] : read->tensors) {
      EXPECT_TRUE(tensor.values()) << bytes;
    }
  }
  EXPECT_GT(opened, 100);
}

TEST_F(TensorFiles, ShardsMayBeLinksAsInTheHubsCache) {
  std::filesystem::create_symlink(put("blob", file_of("{" + entry("a", "2", "0,4") + "}", 4)),
                                  folder_ / "shard");
  put("model.safetensors.index.json", R"({"weight_map":{"a":"shard"}})");
  EXPECT_EQ(open_checkpoint(folder_)->size(), 1);
  put("model.safetensors.index.json", R"({"weight_map":{"b":"shard"}})");
  EXPECT_THAT(open_checkpoint(folder_).error().message, HasSubstr("shard: lacks b"));
  put("model.safetensors.index.json", R"({"weight_map":{"a":"x/../../shard"}})");
  EXPECT_THAT(open_checkpoint(folder_).error().message, HasSubstr("outside its folder"));
}

}  // namespace
}  // namespace gputally::tensors
