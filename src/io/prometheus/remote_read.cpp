#include "io/prometheus/remote_read.h"

#include <snappy.h>

#include <protozero/pbf_writer.hpp>
#include <utility>

#include "io/http/url.h"
#include "io/prometheus/chunk_stream.h"

namespace gputally::prometheus {
namespace {

// ReadRequest: 1 queries, 2 accepted types. Query: 1 start, 2 end, 3 matchers. LabelMatcher: 1
// test, 2 label, 3 value.
std::string encode_request(const std::vector<Query>& queries, Interval range) {
  constexpr int kStreamedXorChunks = 1;
  std::string message;
  protozero::pbf_writer request(message);
  for (const Query& matchers : queries) {
    protozero::pbf_writer query(request, 1);
    query.add_int64(1, unix_ms(range.start));
    query.add_int64(2, unix_ms(range.end) - 1);  // The protocol includes its end.
    for (const Matcher& matcher : matchers) {
      protozero::pbf_writer field(query, 3);
      field.add_enum(1, std::to_underlying(matcher.test));
      field.add_string(2, matcher.label);
      field.add_string(3, matcher.value);
    }
  }
  request.add_enum(2, kStreamedXorChunks);

  std::string compressed;
  snappy::Compress(message.data(), message.size(), &compressed);
  return compressed;
}

// A stream has no end mark of its own, so it is trusted only where HTTP marks the end.
bool is_whole_stream(const http::Response& head) {
  return head.content_type.starts_with("application/x-streamed-protobuf") && head.delimited;
}

RemoteReply unusable(Error why) {
  why.hint = "Use --protocol json.";
  return {.unusable = std::move(why)};
}

}  // namespace

Result<RemoteReply> remote_read(const Endpoint& endpoint, const std::vector<Query>& queries,
                                Interval range) {
  const http::Request request{
      .method = http::Method::post,
      .url = endpoint.url("/api/v1/read"),
      .headers = {"Content-Type: application/x-protobuf", "Content-Encoding: snappy",
                  "X-Prometheus-Remote-Read-Version: 0.1.0"},
      .body = encode_request(queries, range),
      .max_reply_bytes = kMaxStreamBytes};

  ChunkStream stream(range);
  Result<void> outcome;
  const auto start = [&](const http::Response& head) {
    stream = ChunkStream(range);
    return is_whole_stream(head);
  };
  const auto data = [&](std::string_view bytes) {
    outcome = stream.add(bytes);
    return outcome.has_value();
  };
  const http::Response response = TRY(endpoint.client.stream(request, {start, data}));

  if (!response.ok()) {
    Error error = http::status_error(request, response);
    const bool json_would_fail_too = response.status == 401 || http::is_transient(response.status);
    if (json_would_fail_too) return std::unexpected(std::move(error));
    return unusable(std::move(error));
  }
  const std::string place = http::shown_url(request.url);
  if (!is_whole_stream(response)) {
    return unusable(
        failure("the reply is not a stream of chunks with a marked end").error().at(place));
  }
  if (stream.met_other_encoding()) return unusable(outcome.error().at(place));

  auto series = outcome ? stream.finish() : std::unexpected(outcome.error());
  if (!series) return failure(series.error().at(place).message, series.error().hint);
  return RemoteReply{std::move(*series)};
}

}  // namespace gputally::prometheus
