#include "io/prometheus/files.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>
#include <zlib.h>

#include <filesystem>
#include <fstream>

#include "io/prometheus/line_cutter.h"
#include "io/prometheus/promql.h"
#include "io/prometheus/server.h"
#include "io/prometheus/test_support.h"

namespace gputally::prometheus {
namespace {

using testing::HasSubstr;
using namespace std::string_literals;

constexpr std::int64_t kStart = 1'800'000'000'000;

std::string gzipped(std::string text) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string reply(std::string_view result, std::string_view beside = "") {
  return fmt::format(R"({{"status":"success",{}"data":{{"resultType":"matrix","result":[{}]}}}})",
                     beside, result);
}

// Each series with its samples as value@milliseconds after `kStart`.
std::string described(const Result<SavedSeries>& saved) {
  if (!saved) return saved.error().message;
  std::string text;
  for (const SeriesRef& series : saved->series) {
    text += (text.empty() ? "" : "; ") + series->name().to_string();
    for (const auto& [time, value] : points_of(*series)) {
      text += fmt::format(" {}@{}", value, time - kStart);
    }
  }
  return text;
}

class ReadFiles : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directory(folder); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  // The files are named a, b and so on.
  Result<SavedSeries> read(const std::vector<std::string>& contents) {
    std::vector<std::string> paths;
    for (const std::string& content : contents) {
      paths.push_back(folder / std::string(1, static_cast<char>('a' + paths.size())));
      std::filesystem::remove(paths.back());
      std::ofstream(paths.back(), std::ios::binary) << content;
    }
    return read_files(paths, options);
  }

  std::filesystem::path folder = fmt::format("{}gputally-files-{}", testing::TempDir(), getpid());
  FileOptions options{.untimed = from_unix_ms(kStart)};
};

struct Case {
  std::string name;
  std::string content;
  std::string want;
};

TEST_F(ReadFiles, ReadsEveryFormat) {
  const std::string bom = "\xEF\xBB\xBF";
  const std::string series = R"({"metric":{"__name__":"m"},"values":[[1800000000.5,"1"]]})";
  const std::vector<Case> cases{
      {"a scrape has no times", "# HELP m x\n\nm{a=\"1\"} 2\nn 3\n", R"(m{a="1"} 2@0; n 3@0)"},
      {"text counts milliseconds", "m 1 1800000000123\n", "m 1@123"},
      {"OpenMetrics counts seconds", "m 1 1800000000.123\nm 2 1.800000001e9\n# EOF",
       "m 1@123 2@1000"},
      {"exemplars are passed over", "m{a=\"1\"} 1 1800000000 # {id=\"}\"} 9 1800000009\n# EOF\n",
       R"(m{a="1"} 1@0)"},
      {"an exemplar is no timestamp", "m 1 # {id=\"x\"} 9 1800000009\n", "m 1@0"},
      {"joined files", "m 1 1800000000\n# EOFm 2 1800000001\n# EOF\n" + bom + "m 3 1800000002000\n",
       "m 1@0 2@1000 3@2000"},
      {"a byte-order mark and CRLF", bom + "m 1 1800000000\r\n# EOF\r\n", "m 1@0"},
      {"label order, blanks and empty labels do not matter",
       "m{a=\"1\",b=\"2\"} 1 1800000000000\n m { b = \"2\", c=\"\", a=\"1\", }\t2 1800000000001 \n",
       R"(m{a="1",b="2"} 1@0 2@1)"},
      {"escapes", "m{a=\"\\\"}\\\\\\n\\q\"} 1\n", R"(m{a="\"}\\\x0a\\q"} 1@0)"},
      {"quoted names", "{\"a.m\",\"b.c\"=\"1\"} 1\n", R"(a.m{b.c="1"} 1@0)"},
      {"the name as a label", "{__name__=\"m\"} 1\n", "m 1@0"},
      {"one name starts another", "m 1\nm 1\nm1 2\nm 1\nm{a=\"1\"} 3\n",
       R"(m 1@0; m{a="1"} 3@0; m1 2@0)"},
      {"special values", "a NaN\nb +Inf\nc -1e3\nd 9223372036854775794\n",
       "a nan@0; b inf@0; c -1000@0; d 9.223372036854776e+18@0"},
      {"order does not matter, and the larger duplicate stays",
       "m 5 1800000000002\nm NaN 1800000000001\nm 1 1800000000001\nm 4 1800000000002\n",
       "m 1@1 5@2"},
      {"a matrix", bom + reply(series), "m 1@500"},
      {"a vector",
       R"({"data":{"resultType":"vector","result":[{"metric":{"__name__":"m","a":"\"]}"},)"
       R"("value":[1800000000,"7"]}]}})",
       R"(m{a="\"]}"} 7@0)"},
      {"replies in a row", reply(series) + reply("") + "\r\n" + reply(series), "m 1@500"},
      {"a remark on the query", reply(series, R"("warnings":["PromQL info: x"],)"), "m 1@500"},
      {"an array of series", "[" + series + "]", "m 1@500"},
      {"VictoriaMetrics' export",
       R"({"metric":{"__name__":"m"},"values":[1,null],"timestamps":[1800000000000,1800000000001]})"
       "\n"
       R"({"metric":{"__name__":"m"},"values":[2.5],"timestamps":[1800000000002]})",
       "m 1@0 2.5@2"},
      {"gzip members in a row", gzipped("m 1 18000") + gzipped("00000000\n"), "m 1@0"},
      {"gzipped JSON", gzipped(reply(series)), "m 1@500"},
  };
  for (const Case& c : cases) {
    EXPECT_EQ(described(read({c.content})), c.want) << c.name;
  }
}

TEST_F(ReadFiles, RefusesBadInputWithItsPlace) {
  std::string many_labels = "m{";
  for (std::size_t index = 0; index <= kMaxLabels; ++index) {
    many_labels += fmt::format("l{}=\"1\",", index);
  }
  const std::string endless(3 * kMaxLineBytes, 'm');
  const std::vector<Case> cases{
      {"nothing", " \n", "/a: is empty"},
      {"a login page", "\n<!DOCTYPE html>\n", "/a: is a web page"},
      {"UTF-16", "\xFF\xFEm\0"s, "/a: is UTF-16"},
      {"a zip file", "PK\3\4\0\0"s, "/a: is not text"},
      {"a cut line", "m 10\nn 1", "/a:2: the file is cut short"},
      {"OpenMetrics without its end", "m 1 1800000000\n# EOF\nm 1 1800000001\n",
       "/a:3: the file is cut short: its timestamps are in seconds"},
      {"a cut gzip trailer", gzipped("m 1\n").substr(0, 20), "/a:2: the gzip stream is cut short"},
      {"text after gzip", gzipped("m 1\n") + "n 1\n", "/a:2: the gzip stream is damaged"},
      {"no value", "m 1\nm{a=\"1\"}\n", "/a:2: expected a number"},
      {"a decimal comma", "m 1,5\n", "/a:1: expected a number, but found '1,5'"},
      {"a dash in a name", "m-1 1800000000000\n", "/a:1: expected '{' or a space"},
      {"an open quote", "m{a=\"1} 1\n", "/a:1: expected a closing quote"},
      {"a third number", "m 1 1800000000000 5\n", "/a:1: expected the end of the line"},
      {"a label twice", "m{a=\"1\",a=\"2\"} 1\n", "/a:1: the label a is given twice"},
      {"Latin-1", "m{a=\"\xE9\"} 1\n", "/a:1: the label a is not valid UTF-8"},
      {"an escape code is not echoed", "m \x1b[2J\n", "found '\uFFFD[2J'"},
      {"microseconds", "m 1 1800000000000000\n", "/a:1: a timestamp is not a date"},
      {"the epoch", "m 1 0\n", "/a:1: a timestamp is not a date"},
      {"times on some lines only", "m 1 1800000000000\nn 1\n",
       "/a:2: this sample has no timestamp"},
      {"too many labels", many_labels + "} 1\n", "/a:1: a series has more than 1024 labels"},
      {"an endless line", "m 1\n" + endless, "/a:2: the line is longer than 1 MiB"},
      {"an endless gzipped line", gzipped("m 1\n" + endless), "/a:2: the line is longer"},
      {"an endless string", "{\"" + endless, "/a:1: a string is longer than 1 MiB"},
      {"deep JSON", std::string(100, '['), "/a:1: the JSON is nested more than 32 deep"},
      {"cut JSON", "{\n\"status\":\n\"succ", "/a:3: the file is cut short"},
      {"broken JSON", reply("") + "\n{\"a\" 1}", "/a:2: the JSON is cut short or damaged"},
      {"text after JSON", reply("") + "\nm 1\n", "/a:2: expected another JSON reply"},
      {"other JSON", R"({"kind":"Pod"})", "/a:1: the JSON is not a reply"},
      {"an error reply", R"({"status":"error","error":"timed out"})", "an error: timed out"},
      {"a partial reply", reply("", R"("isPartial":true,)"), "/a:1: the reply is partial"},
      {"a store that failed", reply("", R"("warnings":["store down"],)"), "small: store down"},
      {"a sum", reply(R"({"metric":{},"values":[]})"), "/a:1: a series has no metric name"},
      {"unequal columns", R"({"metric":{"__name__":"m"},"values":[1],"timestamps":[]})", "unequal"},
  };
  for (const Case& c : cases) {
    const auto saved = read({c.content});
    ASSERT_FALSE(saved) << c.name;
    EXPECT_THAT(saved.error().message, HasSubstr(c.want)) << c.name;
    EXPECT_EQ(saved.error().kind, Error::Kind::bad_input) << c.name;
    EXPECT_NE(saved.error().hint, "") << c.name;
  }
  EXPECT_THAT(described(read_files({folder}, options)), HasSubstr("is a directory"));
  EXPECT_THAT(described(read_files({folder / "z"}, options)), HasSubstr("/z: cannot be read"));
}

TEST_F(ReadFiles, JoinsFilesAndCountsWhatItDrops) {
  options.wanted = [](std::string_view metric) { return metric == "m"; };
  options.matchers = *parse_matchers(R"(a=~"1|2")");
  const auto saved = read({"m{a=\"1\"} 1 1800000000005\nm{a=\"12\"} 1 1800000000000\nuntimed 1\n",
                           R"({"metric":{"__name__":"m","a":"1"},"value":[1800000001,"2"]})"});
  ASSERT_EQ(described(saved), R"(m{a="1"} 1@5 2@1000)");
  EXPECT_EQ(saved->other_samples, 2);
  EXPECT_EQ(unix_ms(saved->first), kStart + 5);
  EXPECT_EQ(unix_ms(saved->last), kStart + 1000);
}

TEST_F(ReadFiles, LimitsHoldAcrossFiles) {
  EXPECT_THAT(described(read({"m 1\n", "\nm 1 1800000000000\n"})),
              HasSubstr("/b:2: this sample has a timestamp"));
  options.max_series = 2;
  EXPECT_THAT(described(read({"a 1\nb 1\n", "a 1\nc 1\n"})),
              HasSubstr("/b:2: there are more than 2 series"));
}

TEST_F(ReadFiles, NoLineIsLostOrMiscountedWherePiecesMeet) {
  constexpr std::size_t kLines = 3000;
  const std::string label(200, 'x');
  std::string body;
  for (std::size_t line = 0; line < kLines; ++line) {
    body += fmt::format("m{{a=\"{}{}\"}} 1 {}\n", label, line % 3, kStart + line);
  }
  options.wanted = [](std::string_view /*metric*/) { return false; };
  // The first line ends around the edge of a piece, or covers whole pieces.
  constexpr std::size_t kPiece = LineCutter::kPieceBytes;
  for (const std::size_t length : {kPiece - 2, kPiece - 1, kPiece, kPiece + 1, kMaxLineBytes}) {
    const std::string text = std::string(length, '#') + '\n' + body;
    const auto saved = read({text, gzipped(text)});
    ASSERT_TRUE(saved) << described(saved);
    EXPECT_EQ(saved->other_samples, 2 * kLines) << length;
    const std::string two_faults = fmt::format("{}first\n{}second\n", text, body);
    EXPECT_THAT(described(read({two_faults})), HasSubstr(fmt::format("/a:{}:", kLines + 2)));
  }
}

std::vector<std::string> whole_files() {
  const std::string text =
      "# TYPE m gauge\nm{a=\"1\",b=\"\\\"\"} 1.5 1800000000\nm{a=\"2\"} 2 1800000001.5\n# EOF";
  const std::string json = reply(
      R"({"metric":{"__name__":"m","a":"1"},"values":[[1800000000,"1"],[1800000001.5,"NaN"]]})");
  return {text, json, gzipped(text), gzipped(json)};
}

TEST_F(ReadFiles, ACutFileNeverGivesSamples) {
  for (const std::string& whole : whole_files()) {
    ASSERT_TRUE(read({whole}));
    for (std::size_t length = 0; length < whole.size(); ++length) {
      const auto saved = read({whole.substr(0, length)});
      EXPECT_TRUE(!saved || saved->series.empty()) << whole.substr(0, length);
    }
  }
}

TEST_F(ReadFiles, ADamagedFileGivesSoundSeriesOrAnErrorWithAPlace) {
  std::mt19937 random(1);
  for (const std::string& whole : whole_files()) {
    for (int round = 0; round < 400; ++round) {
      const auto saved = read({mutated(whole, random)});
      if (!saved) {
        EXPECT_THAT(saved.error().message, HasSubstr("/a:"));
        continue;
      }
      for (const SeriesRef& series : saved->series) {
        EXPECT_NE(series->name().metric, "");
        EXPECT_TRUE(std::ranges::is_sorted(points_of(*series), {}, &Points::value_type::first));
      }
    }
  }
}

TEST_F(ReadFiles, SeriesAreServedByMetricAndReadByRange) {
  const auto saved =
      read({"M 1 1800000000000\nM 2 1800000000001\nM 3 1800000000002\n"
            "n 1 1800000000000\n"});
  const auto found = memory_source(saved->series)->fetch({{{"m"}}, {{"M"}}}, kAllTime);
  ASSERT_EQ(found->size(), 1);
  const Interval middle{from_unix_ms(kStart + 1), from_unix_ms(kStart + 2)};
  EXPECT_EQ(points_of(*found->front(), middle), (Points{{kStart + 1, 2}}));
}

TEST(Matchers, AreReadAsPeopleTypeThem) {
  const std::vector<Case> cases{
      {"nothing", " ", "{}"},
      {"braces and blanks", R"({ a = "1", b!~'x|y', })", R"({a="1",b!~"x|y"})"},
      {"quotes that the shell took", "cluster=prod,env=~eu-.*", R"({cluster="prod",env=~"eu-.*"})"},
      {"escapes", R"(a!="\"}",b=~"x\.y\\.z")", R"({a!="\"}",b=~"x\\.y\\.z"})"},
      {"no operator", "a=1,prod", "cannot read the label selector at 'prod'"},
      {"more than a selector", R"(a="1"} or {b="2")", "cannot read the label selector"},
      {"an open quote", R"(a="1)", "cannot read the label selector"},
      {"a bad pattern", R"(a=~"(")", "the pattern for a is not a regular expression"},
  };
  for (const Case& c : cases) {
    const auto matchers = parse_matchers(c.content);
    EXPECT_THAT(matchers ? promql_selector(*matchers) : matchers.error().message,
                testing::StartsWith(c.want))
        << c.name;
  }
}

TEST_F(ReadFiles, OneOfMatchesItsValuesAndNothingElse) {
  const std::string text = "m{a=\"x.y\"} 1\nm{a=\"xzy\"} 1\nm{a=\"(|\\\\\"} 1\nm 1\n";
  options.matchers = {one_of("a", {"x.y", "(|\\"})};
  EXPECT_EQ(described(read({text})), R"(m{a="(|\\"} 1@0; m{a="x.y"} 1@0)");
  options.matchers = {one_of("a", {})};
  EXPECT_EQ(described(read({text})), "");
  EXPECT_EQ(promql_selector({one_of("pod", {"a-1", "b\"}"})}), R"({pod=~"a-1|b\"\\}"})");
}

}  // namespace
}  // namespace gputally::prometheus
