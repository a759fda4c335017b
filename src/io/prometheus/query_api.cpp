#include "io/prometheus/query_api.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/core/text.h"
#include "io/http/url.h"
#include "io/prometheus/json_reply.h"
#include "io/prometheus/promql.h"

namespace gputally::prometheus {
namespace {

// Parsing takes several times a reply's size in memory, so larger ones are fetched in halves.
constexpr std::size_t kMaxReplyBytes = 256 * kMebibyte;
constexpr Duration kShortestRange = kMinute;

// Servers differ on whether a range includes its left edge, and on how they round a fraction of a
// second. So this asks for whole seconds around the range, and the surplus is dropped on reading.
std::string query_form(const std::string& selector, Interval range) {
  const Instant start = floor_to(range.start, kSecond) - kSecond;
  const Instant end = ceil_to(range.end, kSecond);
  return http::form_encoded({
      {"query", fmt::format("{}[{}s]", selector, (end - start) / kSecond)},
      {"time", std::to_string(end.time_since_epoch() / kSecond)},
      {"partial_response", "false"},   // Thanos.
      {"max_source_resolution", "0"},  // Thanos: raw samples, not downsampled ones.
      {"deny_partial_response", "1"},  // VictoriaMetrics.
      {"nocache", "1"},                // VictoriaMetrics.
  });
}

// Whether the server's error names a limit that a shorter range may stay within.
bool names_a_size_limit(std::string_view words) {
  constexpr std::array kSigns{
      "too many samples",  // Prometheus, Thanos and Mimir.
      "-search.maxsamples",
      "-search.maxunique",
      "matching timeseries exceeds",  // VictoriaMetrics.
      "err-mimir-max-",
      "exceeded samples limit",
      "exceeded chunks limit",  // Mimir and Thanos.
  };
  const std::string lowered = lower_case(words);
  return std::ranges::any_of(kSigns, [&](const char* sign) { return lowered.contains(sign); });
}

}  // namespace

struct QueryApi::Reply {
  http::Request request;
  http::Response response;
  bool too_large = false;

  [[nodiscard]] std::unexpected<Error> fault(std::string_view cause, std::string hint) const {
    return failure(fmt::format("{}: {}", http::shown_url(request.url), cause), std::move(hint));
  }

  // VictoriaMetrics may meet a limit after it has sent its status and part of the samples.
  [[nodiscard]] bool met_a_limit() const {
    constexpr std::size_t kTailBytes = 4096;
    const std::string_view body = response.body;
    return too_large ||
           names_a_size_limit(body.substr(body.size() - std::min(body.size(), kTailBytes)));
  }

  [[nodiscard]] std::unexpected<Error> refusal() const {
    Error error = http::status_error(request, response, error_in_reply(response.body).value_or(""));
    if (response.status == 404 || response.body.contains("unsupported path")) {
      error.hint =
          "Give the URL up to where /api/v1 begins, with any path prefix: /prometheus for Mimir, "
          "/select/0/prometheus for a VictoriaMetrics cluster.";
    }
    return std::unexpected(std::move(error));
  }
};

Result<std::vector<SeriesRef>> QueryApi::fetch(const std::vector<Query>& queries,
                                               Interval range) const {
  SeriesTable table({});
  for (const Query& query : queries) {
    TRY(fetch_into(table, promql_selector(query), range));
  }
  return table.take_series();
}

Result<bool> QueryApi::may_have(const Query& query, Interval range) const {
  const auto seconds = [](Instant time) {
    return std::to_string(time.time_since_epoch() / kSecond);
  };
  http::Request request{.url = endpoint_.url("/api/v1/label/__name__/values")};
  request.url += endpoint_.parameters.empty() ? '?' : '&';
  request.url += http::form_encoded({{"match[]", promql_selector(query)},
                                     {"start", seconds(range.start)},
                                     {"end", seconds(ceil_to(range.end, kSecond))}});
  const http::Response response = TRY(endpoint_.client.send(request));
  // Any other answer, a refusal or a warning included, leaves it to a real query to find out.
  return !response.ok() || trimmed(response.body) != R"({"status":"success","data":[]})";
}

Result<void> QueryApi::fetch_into(SeriesTable& table, const std::string& selector,
                                  Interval range) const {
  {
    const Reply reply = TRY(ask(selector, range));
    Result<void> outcome = read_into(table, reply, range);
    if (outcome || !reply.met_a_limit()) return outcome;
    if (range.length() <= kShortestRange) {
      return failure(outcome.error().message,
                     "Even a minute is too much for the server. Narrow the query with --selector, "
                     "or raise the server's limit.");
    }
  }
  const Instant middle = range.start + range.length() / 2;
  TRY(fetch_into(table, selector, {range.start, middle}));
  return fetch_into(table, selector, {middle, range.end});
}

Result<QueryApi::Reply> QueryApi::ask(const std::string& selector, Interval range) const {
  Reply reply{{.url = endpoint_.url("/api/v1/query"), .max_reply_bytes = kMaxJsonBytes}};
  const bool by_post = !refuses_post_;
  if (by_post) {
    reply.request.method = http::Method::post;
    reply.request.body = query_form(selector, range);
  } else {
    reply.request.url += (endpoint_.parameters.empty() ? '?' : '&') + query_form(selector, range);
  }

  std::string body;
  const auto start = [&](const http::Response& /*head*/) {
    body.clear();
    return true;
  };
  const auto data = [&](std::string_view bytes) {
    body += bytes;
    reply.too_large = body.size() > kMaxReplyBytes;
    return !reply.too_large && !looks_like_html(std::string_view(body).substr(0, 64));
  };
  reply.response = TRY(endpoint_.client.stream(reply.request, {start, data}));
  if (reply.response.ok()) reply.response.body = std::move(body);

  // Read-only proxies let only GET through.
  if (by_post && (reply.response.status == 405 || reply.response.status == 501)) {
    refuses_post_ = true;
    return ask(selector, range);
  }
  return reply;
}

Result<void> QueryApi::read_into(SeriesTable& table, const Reply& reply, Interval range) const {
  if (!reply.response.ok()) return reply.refusal();
  if (reply.too_large) {
    return reply.fault(fmt::format("the reply is above {} MiB", kMaxReplyBytes / kMebibyte), "");
  }
  if (looks_like_html(reply.response.body)) {
    return reply.fault("the reply is a web page, probably a login page, and not JSON",
                       "Give --bearer-token-file or --basic-auth-file, or reach Prometheus itself "
                       "with `kubectl port-forward`. Check that the URL is not Grafana's.");
  }
  const auto remarks = read_json_reply(reply.response.body, range, table);
  if (!remarks) return reply.fault(remarks.error().message, remarks.error().hint);
  for (const std::string& remark : *remarks) {
    if (on_warning_) on_warning_(remark);
  }
  return {};
}

}  // namespace gputally::prometheus
