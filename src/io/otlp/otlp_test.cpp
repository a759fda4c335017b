#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <protozero/pbf_writer.hpp>
#include <random>

#include "io/otlp/read.h"

namespace gputally::otlp {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

// Each span, log record and row, as "line: span name values".
Result<std::vector<std::string>> read(std::string_view input) {
  Vocabulary vocabulary;
  vocabulary.add("count", 1);
  vocabulary.add_column("usage.count", 1);
  std::vector<std::string> seen;
  const auto sink = [&](const Batch& batch) -> Result<void> {
    for (const Entry& entry : batch.entries) {
      if (entry.kind > Entry::Kind::row) continue;
      seen.push_back(
          fmt::format("{}: {:x} {}", batch.first_line + entry.line, entry.span, entry.name));
      for (const Attribute& attribute : batch.attributes_of(entry)) {
        seen.back() += fmt::format(" {}", attribute.value);
      }
    }
    return {};
  };
  const Encoding encoding = encoding_of(input);
  const auto bytes = [&](std::span<char> buffer) -> Result<std::size_t> {
    const std::size_t count = input.copy(buffer.data(), buffer.size());
    input.remove_prefix(count);
    return count;
  };
  const bool binary = encoding == Encoding::protobuf || encoding == Encoding::framed_protobuf;
  TRY(binary ? read_protobuf(bytes, encoding, "in", vocabulary, sink)
             : read_json(bytes, "in", vocabulary, sink));
  return seen;
}

std::string request(std::string_view spans) {
  return fmt::format(R"({{"resourceSpans":[{{"scopeSpans":[{{"spans":[{}]}}]}}]}})", spans);
}

std::string protobuf_request(int spans) {
  std::string bytes;
  protozero::pbf_writer top(bytes);
  protozero::pbf_writer resource(top, 1);
  protozero::pbf_writer scope(resource, 2);
  for (int index = 0; index < spans; ++index) {
    protozero::pbf_writer span(scope, 2);
    span.add_bytes(1, std::string(16, '\1'));
    span.add_bytes(2, std::string(7, '\0') + '\x0A');
    span.add_string(5, "chat");
    protozero::pbf_writer pair(span, 9);
    pair.add_string(1, "count");
    protozero::pbf_writer(pair, 2).add_int64(3, -index);
  }
  scope.commit();
  resource.commit();
  return bytes;
}

TEST(Ids, EverySpellingIsTheSameId) {
  const Id trace{0x0af7651916cd43dd, 0x8448eb211c80319c};
  for (const char* text : {"0af7651916cd43dd8448eb211c80319c", "0AF7651916CD43DD8448EB211C80319C",
                           "0x0af7651916cd43dd8448eb211c80319c", "af7651916cd43dd8448eb211c80319c",
                           "CvdlGRbNQ92ESOshHIAxnA=="}) {
    EXPECT_EQ(parse_id(text), trace) << text;
  }
  EXPECT_EQ(to_hex(trace), "0af7651916cd43dd8448eb211c80319c");
  EXPECT_EQ(parse_id("t61rcWkgMzE=").low, 0xb7ad6b7169203331);
  EXPECT_NE(parse_id("run-1"), parse_id("run-2"));
}

TEST(Ids, TheHashThatLedgersKeepDoesNotChange) {
  EXPECT_EQ(to_hex(stable_hash("chatcmpl-123")), "1dfac6c55ef25201");
}

TEST(Json, ReadsEachShape) {
  const std::string span =
      R"({"spanId":"a","name":"chat","attributes":[{"key":"prompt","value":{"stringValue":"\"}"}},{"value":{"intValue":"25"},"key":"count"}]})";
  const std::pair<const char*, std::string> cases[] = {
      {"OTLP", request(span)},
      {"a byte order mark", "\uFEFF" + request(span)},
      {"a list of requests", "[" + request("") + "," + request(span) + "]"},
      {"Tempo", R"({"batches":[{"instrumentationLibrarySpans":[{"spans":[)" + span + "]}]}]}"},
      {"Tempo's second API", R"({"trace":)" + request(span) + R"(,"metrics":{}})"},
      {"metrics beside traces", R"({"resourceMetrics":[{}]})" + request(span)},
      {"Jaeger",
       R"({"data":[{"traceID":"1","spans":[{"spanID":"a","operationName":"chat","tags":[{"key":"count","type":"int64","value":25}]}]}],"errors":null})"},
  };
  for (const auto& [name, text] : cases) {
    EXPECT_THAT(read(text).value(), ElementsAre("1: a chat 25")) << name;
  }
  EXPECT_THAT(read("\r\n{\"Usage\": {\"Count\": 2}, \"result\": {}}").value(),
              ElementsAre("2: 0  2"));
  EXPECT_THAT(read(request(R"({"name":"\u00e9\ud83d\ude00\/"})")).value(),
              ElementsAre("1: 0 é😀/"));
}

TEST(Json, RefusesWithThePlace) {
  const std::pair<std::string, const char*> cases[] = {
      {request("") + "\n" + R"({"resourceSpans":[{"sco)", "in:2: byte 73: the JSON is truncated"},
      {"{\"a\":\"cut\n{}", "in:1: byte 9: cannot read this JSON: the line ends inside a string"},
      {request("{},\n\n{]"), "in:3: byte 49: cannot read this JSON"},
      {request(R"({"kind":tru})"), "true, false or null"},
      {request(R"({"startTimeUnixNano":"-1"})"), "not a time"},
      {request(R"({"links":)" + std::string(100'000, '[')), "nested over 200 deep"},
      {std::string(100'000, '['), "nested over 32 deep"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(read(text).error().message, HasSubstr(message));
  }
}

// Links start as spans do, and some spans are longer than a block, so many guesses are wrong.
TEST(Json, WhereBlocksAreCutMakesNoDifference) {
  std::mt19937 random(7);
  std::string text;
  std::vector<std::string> wanted;
  for (int line = 1; line <= 4; ++line) {
    std::string spans;
    for (int index = 0; index < 2500; ++index) {
      const std::size_t id = wanted.size();
      const std::string padding(id % 4000 == 3999 ? 1'200'000 : random() % 400, 'x');
      spans += fmt::format(R"({}{{"traceId":"1","spanId":"{:x}","x":"{}","links":[{}]}})",
                           index > 0 ? "," : "", id, padding,
                           line % 2 == 0 ? R"({"traceId":"2"},{"traceId":"3"})" : "");
      wanted.push_back(fmt::format("{}: {:x} ", line, id));
    }
    text += request(spans) + "\n";
  }
  EXPECT_TRUE(read(text).value() == wanted);
  EXPECT_THAT(read(text.substr(0, text.size() - 3)).error().message, StartsWith("in:4: "));
}

TEST(Protobuf, ReadsRequestsEndToEndOrFramed) {
  const std::string two = protobuf_request(2);
  const std::string framed = std::string(3, '\0') + static_cast<char>(two.size()) + two;
  for (const std::string& bytes : {two + two, framed + framed}) {
    EXPECT_THAT(read(bytes).value(),
                ElementsAre("1: a chat 0", "2: a chat -1", "3: a chat 0", "4: a chat -1"));
  }
  EXPECT_EQ(read(protobuf_request(20'000)).value().back(), "20000: a chat -19999");
}

TEST(Damage, EveryCutIsRefusedAndNoChangedByteCrashes) {
  const std::string json = request(
      R"({"name":"a\n","endTimeUnixNano":12,"attributes":[{"key":"count","value":{"intValue":1}}]})");
  std::mt19937 random(11);
  for (const std::string& whole : {json, protobuf_request(2)}) {
    for (std::size_t size = 3; size < whole.size(); ++size) {
      EXPECT_THAT(read(whole.substr(0, size)).error().message, HasSubstr("truncated")) << size;
      std::string changed = whole;
      changed[size] = static_cast<char>(random());
      const auto result = read(changed);
      EXPECT_TRUE(result || result.error().message.starts_with("in:"));
    }
  }
}

}  // namespace
}  // namespace gputally::otlp
