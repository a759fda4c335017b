#include "io/prometheus/chunk_stream.h"

#include <endian.h>
#include <fmt/core.h>
#include <isa-l/crc.h>

#include <algorithm>
#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "base/core/text.h"
#include "io/prometheus/names.h"

namespace gputally::prometheus {
namespace {

using protozero::pbf_reader;

// Fields are matched by number and wire type together, so one of the wrong type is never read.
constexpr std::uint32_t bytes_field(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited);
}

constexpr std::uint32_t number_field(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::varint);
}

pbf_reader fields_of(std::string_view message) {
  return {message.data(), message.size()};
}

std::string_view bytes_of(pbf_reader& field) {
  const protozero::data_view view = field.get_view();
  return {view.data(), view.size()};
}

std::unexpected<Error> damaged(std::string_view how) {
  return failure(fmt::format("the remote-read stream {}", how),
                 "Try again, and look in the server's log. --protocol json avoids remote read.");
}

// Once Prometheus has sent its status, it can report an error only by writing it after the frames.
std::unexpected<Error> broken_off(std::string_view rest, std::string_view otherwise) {
  constexpr std::size_t kShortestSentence = 8;
  constexpr std::size_t kLongestSentence = 300;
  const std::string_view words = trimmed(rest.substr(0, kLongestSentence));
  if (words.size() < kShortestSentence || printable(words) != words) return damaged(otherwise);
  return damaged(fmt::format("broke off with: {}", words));
}

Label read_label(std::string_view message) {
  Label label;
  for (pbf_reader field = fields_of(message); field.next();) {
    if (field.tag_and_type() == bytes_field(1)) {
      label.name = field.get_string();
    } else if (field.tag_and_type() == bytes_field(2)) {
      label.value = field.get_string();
    } else {
      field.skip();
    }
  }
  return label;
}

}  // namespace

std::uint32_t crc32c(std::string_view bytes) {
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~0U);
}

Result<void> ChunkStream::add(std::string_view bytes) {
  pending_ += bytes;
  std::string_view rest = pending_;
  while (TRY(take_frame(rest))) {
  }
  pending_.erase(0, pending_.size() - rest.size());
  return {};
}

// False if `bytes` do not yet hold a whole frame.
Result<bool> ChunkStream::take_frame(std::string_view& bytes) {
  constexpr std::size_t kMostLengthBytes = 4;
  std::size_t length = 0;
  std::size_t used = 0;
  for (bool more = true; more; ++used) {
    if (used == bytes.size()) return false;
    const auto byte = static_cast<unsigned char>(bytes[used]);
    length |= std::size_t{byte & 0x7fU} << (7 * used);
    more = byte >= 0x80;
    if (used == kMostLengthBytes || length > kMaxFrameBytes) {
      return damaged(fmt::format("has a frame above {} MiB", kMaxFrameBytes / kMebibyte));
    }
  }
  std::uint32_t checksum = 0;
  if (bytes.size() < used + sizeof checksum + length) return false;
  std::memcpy(&checksum, bytes.data() + used, sizeof checksum);
  const std::string_view payload = bytes.substr(used + sizeof checksum, length);
  if (be32toh(checksum) != crc32c(payload)) return broken_off(bytes, "has a wrong checksum");

  try {
    TRY(read_frame(payload));
  } catch (const protozero::exception&) {
    return damaged("has a frame that is not protobuf");
  }
  bytes.remove_prefix(used + sizeof checksum + length);
  return true;
}

// ChunkedReadResponse: 1 series.
Result<void> ChunkStream::read_frame(std::string_view payload) {
  for (pbf_reader field = fields_of(payload); field.next();) {
    if (field.tag_and_type() == bytes_field(1)) {
      TRY(read_series(bytes_of(field)));
    } else {
      field.skip();
    }
  }
  return {};
}

// ChunkedSeries: 1 labels, 2 chunks.
Result<void> ChunkStream::read_series(std::string_view message) {
  constexpr auto kBytes = protozero::pbf_wire_type::length_delimited;
  constexpr std::size_t kUsualLabels = 16;
  std::vector<Label> labels;
  labels.reserve(kUsualLabels);
  for (pbf_reader field = fields_of(message);
       labels.size() <= kMaxLabels && field.next(1, kBytes);) {
    labels.push_back(read_label(bytes_of(field)));
  }
  SeriesName name = TRY(name_from_labels(std::move(labels)));
  Chunks& chunks = series_[std::move(name)];
  if (series_.size() > kMaxSeries) return std::unexpected(too_many_series(kMaxSeries));
  if (chunks.bytes.empty()) chunks.bytes.reserve(message.size());
  for (pbf_reader field = fields_of(message); field.next(2, kBytes);) {
    TRY(read_chunk(bytes_of(field), chunks));
  }
  return {};
}

// Chunk: 1 first time, 2 last time, 3 encoding, 4 data.
Result<void> ChunkStream::read_chunk(std::string_view message, Chunks& chunks) {
  constexpr std::int32_t kXor = 1;
  Instant first;
  Instant last;
  std::int32_t encoding = 0;
  std::string_view data;
  for (pbf_reader field = fields_of(message); field.next();) {
    switch (field.tag_and_type()) {
      case number_field(1):
        first = from_unix_ms(field.get_int64());
        break;
      case number_field(2):
        last = from_unix_ms(field.get_int64());
        break;
      case number_field(3):
        encoding = field.get_enum();
        break;
      case bytes_field(4):
        data = bytes_of(field);
        break;
      default:
        field.skip();
    }
  }
  if (encoding != kXor) {
    met_other_encoding_ = true;
    return damaged(fmt::format("has chunks of encoding {}, which gputally cannot read", encoding));
  }
  // A chunk that is still being written may claim to last for ever.
  last = std::min(last, kDistantFuture);
  if (last < first || first < kDistantPast) return damaged("has a chunk with impossible times");
  if (first < range_.end && last >= range_.start) chunks.add(first, last, data);
  return {};
}

Result<std::vector<SeriesRef>> ChunkStream::finish() {
  if (!pending_.empty()) return broken_off(pending_, "is cut short in the middle of a frame");
  std::vector<SeriesRef> found;
  while (!series_.empty()) {
    auto entry = series_.extract(series_.begin());
    if (entry.mapped().entries.empty()) continue;
    found.push_back(make_chunk_series(std::move(entry.key()), std::move(entry.mapped()), range_));
  }
  std::ranges::sort(found, {}, &Series::name);
  return found;
}

}  // namespace gputally::prometheus
