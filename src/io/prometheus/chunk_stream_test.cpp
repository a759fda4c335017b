#include "io/prometheus/chunk_stream.h"

#include <gmock/gmock.h>

#include <array>
#include <bit>
#include <protozero/pbf_writer.hpp>

#include "io/prometheus/test_support.h"
#include "io/prometheus/xor_chunk.h"

namespace gputally::prometheus {
namespace {

using testing::HasSubstr;

// A slow and plain encoder. tests/test_sources.py checks the decoder against Prometheus's own.
class Encoder {
 public:
  explicit Encoder(const Points& points) {
    put(points.size(), 16);
    std::int64_t step = 0;
    for (std::size_t index = 0; index < points.size(); ++index) {
      const auto [time, value] = points[index];
      if (index == 0) {
        put_varint(protozero::encode_zigzag64(time));
        put(std::bit_cast<std::uint64_t>(value), 64);
        continue;
      }
      const auto [last_time, last_value] = points[index - 1];
      index == 1 ? put_varint(time - last_time) : put_change(time - last_time - step);
      step = time - last_time;
      put_value(std::bit_cast<std::uint64_t>(value) ^ std::bit_cast<std::uint64_t>(last_value));
    }
  }

  std::string bytes;

 private:
  void put(std::uint64_t bits, int count) {
    for (; count > 0; --count, ++position_) {
      if (position_ % 8 == 0) bytes += '\0';
      const auto bit = (bits >> (count - 1) & 1U) << (7 - position_ % 8);
      bytes.back() = static_cast<char>(static_cast<unsigned char>(bytes.back()) | bit);
    }
  }

  void put_varint(std::uint64_t number) {
    for (; number >= 0x80; number >>= 7U) {
      put(number | 0x80U, 8);
    }
    put(number, 8);
  }

  void put_change(std::int64_t change) {
    if (change == 0) return put(0, 1);
    for (const int width : {14, 17, 20}) {
      put(1, 1);
      if (change <= -(1 << (width - 1)) || change > 1 << (width - 1)) continue;
      put(0, 1);
      return put(change, width);
    }
    put(1, 1);
    put(change, 64);
  }

  void put_value(std::uint64_t difference) {
    if (difference == 0) return put(0, 1);
    const int leading = std::min(std::countl_zero(difference), 31);
    const int trailing = std::countr_zero(difference);
    if (leading >= leading_ && trailing >= trailing_) {
      put(0b10, 2);
    } else {
      leading_ = leading;
      trailing_ = trailing;
      put(0b11, 2);
      put(leading, 5);
      put(64 - leading - trailing, 6);
    }
    put(difference >> trailing_, 64 - leading_ - trailing_);
  }

  std::size_t position_ = 0;
  int leading_ = 64;
  int trailing_ = 64;
};

Points random_points(std::mt19937& random) {
  // Each lies at the edge of one of the widths for a change of step.
  constexpr std::array kDelays{1, 8191, 8192, 8193, 65'536, 65'537, 524'288, 524'289};
  constexpr std::array kValues{0.0, 1.0, 37.0, 81'559.0, 0.1, -0.3, 5e-324, 1e300};
  const auto calm = 1 + random() % 40;
  Points points{{1'800'000'000'000, 0}};
  for (auto count = random() % 150; count > 0; --count) {
    auto [time, value] = points.back();
    if (random() % calm == 0) time += kDelays[random() % kDelays.size()];
    if (random() % calm == 0) value = kValues[random() % kValues.size()];
    points.emplace_back(time + 15'000, value);
  }
  return points;
}

std::string payload_of(const std::string& metric, const std::vector<Points>& chunks,
                       int encoding = 1) {
  std::string payload;
  protozero::pbf_writer response(payload);
  response.add_int64(2, 1);
  protozero::pbf_writer series(response, 1);
  protozero::pbf_writer label(series, 1);
  label.add_string(1, "__name__");
  label.add_string(2, metric);
  label.commit();
  for (const Points& points : chunks) {
    protozero::pbf_writer chunk(series, 2);
    chunk.add_int64(1, points.front().first);
    chunk.add_int64(2, points.back().first);
    chunk.add_enum(3, encoding);
    chunk.add_bytes(4, Encoder(points).bytes);
  }
  series.commit();
  return payload;
}

std::string framed(const std::string& payload) {
  std::string frame;
  protozero::add_varint_to_buffer(&frame, payload.size());
  for (const unsigned shift : {24, 16, 8, 0}) {
    frame += static_cast<char>(crc32c(payload) >> shift);
  }
  return frame + payload;
}

Result<std::vector<SeriesRef>> read_stream(std::string_view bytes, Interval range = kAllTime) {
  ChunkStream stream(range);
  for (std::size_t at = 0; at < bytes.size(); at += 7) {
    TRY(stream.add(bytes.substr(at, 7)));
  }
  return stream.finish();
}

Interval between(std::int64_t start, std::int64_t end) {
  return {from_unix_ms(start), from_unix_ms(end)};
}

TEST(XorChunk, DecodesWhatWasEncodedAndNothingShorter) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    const Points points = random_points(random);
    const std::string chunk = Encoder(points).bytes;
    Samples samples;
    ASSERT_TRUE(decode_xor_chunk(chunk, samples));
    EXPECT_EQ(points_of(*make_series({}, samples)), points);
    EXPECT_FALSE(decode_xor_chunk(chunk.substr(0, random() % chunk.size()), samples));
  }
}

TEST(ChunkStream, ChecksumIsCastagnolis) {
  EXPECT_EQ(crc32c("123456789"), 0xe3069283);
}

TEST(ChunkStream, JoinsFramesAndOverlappingChunksWithoutStalenessMarkers) {
  const auto stale = std::bit_cast<double>(std::uint64_t{0x7ff0'0000'0000'0002});
  const auto series = read_stream(
      framed(payload_of("m", {{{20, 2}, {30, 3}, {40, stale}}})) +
          framed(payload_of("outside", {{{1, 1}, {9, 1}}})) +
          framed(payload_of("m", {{{5, 0}, {10, 1}, {30, 3}, {60, 6}, {70, 7}}, {{50, 5}}})),
      between(10, 70));
  ASSERT_EQ(series->size(), 1);
  EXPECT_EQ(points_of(*series->front()), (Points{{10, 1}, {20, 2}, {30, 3}, {50, 5}, {60, 6}}));
  EXPECT_EQ(points_of(*series->front(), between(20, 50)), (Points{{20, 2}, {30, 3}}));
  EXPECT_EQ(points_of(*series->front(), between(55, 99)), (Points{{60, 6}}));
  EXPECT_EQ(points_of(*series->front(), between(80, 99)), Points{});
}

TEST(ChunkStream, RefusesAnythingButWholeFrames) {
  const std::string frame = framed(payload_of("m", {{{1, 1}, {2, 2}}}));
  for (std::size_t length = 1; length < frame.size(); ++length) {
    EXPECT_FALSE(read_stream(frame + frame.substr(0, length))) << length;
  }
  std::string flipped = frame;
  flipped.back() ^= 1;
  EXPECT_THAT(read_stream(flipped).error().message, HasSubstr("wrong checksum"));
  EXPECT_THAT(read_stream(frame + "block is corrupt\n").error().message,
              HasSubstr("broke off with: block is corrupt"));
  EXPECT_THAT(read_stream("\xff\xff\xff\x7f").error().message, HasSubstr("above 64 MiB"));
}

TEST(ChunkStream, TellsAnotherEncodingFromDamage) {
  constexpr int kXor2 = 4;
  ChunkStream stream(kAllTime);
  EXPECT_FALSE(stream.add(framed(payload_of("m", {{{1, 1}}}, kXor2))));
  EXPECT_TRUE(stream.met_other_encoding());
}

TEST(ChunkStream, DamageBehindASoundChecksumIsRefusedOrGivesRisingTimes) {
  std::mt19937 random(2);
  for (int round = 0; round < 2000; ++round) {
    const auto series =
        read_stream(framed(mutated(payload_of("m", {random_points(random)}), random)));
    for (const SeriesRef& one : series.value_or(std::vector<SeriesRef>{})) {
      Samples samples;
      if (!one->read(kAllTime, samples)) continue;
      EXPECT_EQ(samples.times.size(), samples.values.size());
      EXPECT_TRUE(std::ranges::is_sorted(samples.times));
    }
  }
}

}  // namespace
}  // namespace gputally::prometheus
