#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "io/openai/address.h"
#include "io/openai/chunk.h"
#include "io/openai/event_stream.h"
#include "io/openai/reply_parser.h"

namespace gputally::openai {
namespace {

using testing::HasSubstr;
using Texts = std::vector<std::string>;

// Whole, byte by byte, and in two at every byte.
std::vector<Texts> ways_to_cut(const std::string& text) {
  std::vector<Texts> ways(1);
  for (std::size_t at = 0; at < text.size(); ++at) {
    ways.front().push_back(text.substr(at, 1));
    ways.push_back({text.substr(0, at), text.substr(at)});
  }
  return ways;
}

TEST(EventStream, GivesTheSameEventsHoweverItIsCut) {
  struct Case {
    std::string name;
    std::string bytes;
    Texts want;
  };
  const Case cases[] = {
      {"line feeds", "data: a\n\ndata: b\n\n", {"|a", "|b"}},
      {"CRLF", "data: a\r\ndata: b\r\n\r\ndata: c\r\n\r\n", {"|a\nb", "|c"}},
      {"carriage returns", "data: a\r\rdata: b\r\r", {"|a", "|b"}},
      {"comments keep alive", ": ping\n\ndata: a\n: ping\n\n", {"|a"}},
      {"only one space goes", "data:a\n\ndata:  b\n\ndata\n\n", {"|a", "| b", "|"}},
      {"a name lasts one event", "event: x\nid: 1\ndata: a\n\ndata: b\n\n", {"x|a", "|b"}},
      {"a byte order mark", "\uFEFFdata: é\n\n", {"|é"}},
      {"an unended event is none", "data: a\n\ndata: b\n", {"|a"}},
  };
  for (const Case& c : cases) {
    for (const Texts& pieces : ways_to_cut(c.bytes)) {
      Texts got;
      const auto keep = [&](const Event& event) {
        got.push_back(std::string(event.name) + "|" + std::string(event.data));
      };
      EventStream stream;
      for (const std::string& piece : pieces) {
        ASSERT_TRUE(stream.feed(piece, keep)) << c.name;
      }
      EXPECT_EQ(got, c.want) << c.name << ", cut after " << pieces.front().size();
    }
  }
}

TEST(EventStream, RefusesAnEventWithoutEnd) {
  const std::string half(kMostEventBytes / 2, 'x');
  for (const std::string& piece : {"data: " + half, "data: " + half + "\n"}) {
    EventStream stream;
    EXPECT_TRUE(stream.feed(piece, {}));
    EXPECT_FALSE(stream.feed(piece, {}));
  }
}

TEST(Chunk, TellsTokensOfAnyKindFromContent) {
  struct Case {
    std::string name;
    std::string choice;
    std::string content;
    bool generated = false;
    bool finished = false;
  };
  const Case cases[] = {
      {"only a role", R"({"delta":{"role":"assistant","content":""},"finish_reason":null})"},
      {"null content", R"({"delta":{"content":null,"tool_calls":[]}})"},
      {"content", R"({"delta":{"content":"a\n"}})", "a\n", true},
      {"a text completion", R"({"text":"a","finish_reason":"length"})", "a", true, true},
      {"reasoning", R"({"delta":{"reasoning":"a"}})", "", true},
      {"reasoning_content", R"({"delta":{"reasoning_content":"a"}})", "", true},
      {"a tool call", R"({"delta":{"tool_calls":[{"index":0}]}})", "", true},
      {"no choice", ""},
  };
  for (const Case& c : cases) {
    const Chunk got =
        read_chunk(R"({"error":null,"usage":null,"choices":[)" + c.choice + "]}").value();
    EXPECT_EQ(got.content, c.content) << c.name;
    EXPECT_EQ(got.generated, c.generated) << c.name;
    EXPECT_EQ(got.finished, c.finished) << c.name;
    EXPECT_FALSE(got.usage) << c.name;
  }
}

TEST(Chunk, ReadsUsageOrTimings) {
  for (const char* data : {R"({"usage":{"prompt_tokens":56,"completion_tokens":3,
                               "prompt_tokens_details":{"cached_tokens":55}}})",
                           R"({"timings":{"cache_n":55,"prompt_n":1,"predicted_n":3}})"}) {
    const Usage usage = read_chunk(data).value().usage.value();
    EXPECT_EQ(usage.input_tokens, 56);
    EXPECT_EQ(usage.output_tokens, 3);
    EXPECT_EQ(usage.cached_tokens, 55);
  }
}

TEST(Chunk, FailsWithTheServersWords) {
  for (const char* data : {R"({"error":{"message":"no room","code":400}})",
                           R"({"error":"no room"})", R"({"object":"error","message":"no room"})"}) {
    EXPECT_THAT(read_chunk(data).error().message, testing::EndsWith(": no room"));
  }
  for (const std::string& data : Texts{"", "[1]", R"({"choices":)", std::string(100'000, '[')}) {
    EXPECT_THAT(read_chunk(data).error().message, HasSubstr("not a JSON object"));
  }
  EXPECT_THAT(error_message("Bad\nGateway\x1b[2J"), testing::MatchesRegex("Bad Gateway[^\x1b]*"));
}

TEST(Address, FindsTheRoutesFromAnyUsualUrl) {
  struct Case {
    std::string url;
    std::string host;
    int port = 0;
    std::string root;
    std::string completions;
  };
  const Case cases[] = {
      {"http://localhost:8000", "localhost", 8000, "", "/v1/chat/completions"},
      {"HTTPS://llm.test/v1/", "llm.test", 443, "", "/v1/chat/completions"},
      {"http://[::1]/a/v1/chat/completions", "::1", 80, "/a", "/a/v1/chat/completions"},
      {"http://[::1]:81/v1/completions", "::1", 81, "", "/v1/completions"},
      {"http://llm.test/api/chat/completions", "llm.test", 80, "/api", "/api/chat/completions"},
  };
  for (const Case& c : cases) {
    const Address got = parse_address(c.url).value();
    EXPECT_EQ(got.host, c.host) << c.url;
    EXPECT_EQ(got.port, c.port) << c.url;
    EXPECT_EQ(got.root, c.root) << c.url;
    EXPECT_EQ(got.completions_path(), c.completions) << c.url;
  }
}

TEST(Address, RefusesOtherUrlsAndShowsNoSecret) {
  for (const char* url :
       {"localhost:8000", "ftp://a.test", "http://:80", "http://a.test:99999",
        "http://a.test/\r\nX: y", "http://me:secret@a.test", "http://a.test?secret"}) {
    EXPECT_THAT(parse_address(url).error().message, testing::Not(HasSubstr("secret"))) << url;
  }
}

// The status and the body, then "+" if the connection can be kept, or the error.
std::string parse_reply(const Texts& pieces) {
  std::string seen;
  ReplyParser parser([&](const Head& head) { seen += std::to_string(head.status); },
                     [&](std::string_view bytes) { seen += bytes; });
  for (const std::string& piece : pieces) {
    if (!parser.feed(piece)) return "invalid";
  }
  if (!parser.done() && !parser.close()) return "cut";
  return seen + (parser.reusable() ? "+" : "");
}

TEST(ReplyParser, GivesTheSameReplyHoweverItIsCut) {
  const std::string chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n";
  const std::pair<std::string, std::string> cases[] = {
      {chunked + "1\r\nc\r\n0\r\n\r\n", "200abc+"},
      {chunked, "cut"},
      {"HTTP/1.1 429 No\r\nContent-Length: 2\r\n\r\nab", "429ab+"},
      {"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nab", "cut"},
      {"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 1\r\n\r\na", "200a"},
      {"HTTP/1.0 200 OK\r\n\r\nto the end", "200to the end"},
      {"SSH-2.0-OpenSSH\r\n\r\n", "invalid"},
  };
  for (const auto& [bytes, want] : cases) {
    for (const Texts& pieces : ways_to_cut(bytes)) {
      EXPECT_EQ(parse_reply(pieces), want) << bytes << ", cut after " << pieces.front().size();
    }
  }
}

}  // namespace
}  // namespace gputally::openai
