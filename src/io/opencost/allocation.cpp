#include "io/opencost/allocation.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "base/core/calendar.h"
#include "base/core/text.h"
#include "io/http/url.h"
#include "io/opencost/formats.h"

namespace gputally::opencost {
namespace {

// By node, so that what a whole-node price covers can be told from the rest.
constexpr const char* kAggregate = "cluster,node,namespace,controllerKind,controller,pod";

Result<std::vector<Allocation>> fetch_one(const http::Client& client, const std::string& url) {
  const http::Request request{.url = url, .max_reply_bytes = kMostBytes};
  const http::Response response = TRY(client.send(request));
  if (!response.ok()) return std::unexpected(http::status_error(request, response));
  Result<std::vector<Allocation>> allocations = parse_reply(response.body, http::shown_url(url));
  if (allocations || allocations.error().kind == Error::Kind::failed) return allocations;
  return failure(allocations.error().message,
                 "Give the address of OpenCost's API, which is usually on port 9003.");
}

std::string url_for(std::string_view url, Interval window) {
  std::string_view base = url.substr(0, url.find('?'));
  const std::string_view parameters = url.substr(std::min(base.size() + 1, url.size()));
  while (base.ends_with('/')) {
    base.remove_suffix(1);
  }
  const bool has_path = base.ends_with("/allocation") || base.ends_with("/allocation/compute");
  return std::string(base) + (has_path ? "?" : "/allocation?") + std::string(parameters) +
         (parameters.empty() ? "" : "&") +
         http::form_encoded({{"window", rfc3339(window.start) + "," + rfc3339(window.end)},
                             {"step", "1h"},
                             {"aggregate", kAggregate},
                             {"includeIdle", "true"},
                             {"idleByNode", "true"}});
}

}  // namespace

std::optional<Money> money_of(double amount) {
  if (!(std::abs(amount) < 1e12)) return std::nullopt;
  return Money{static_cast<__int128>(std::round(amount * Money::kNanosPerUnit))};
}

Result<std::vector<Allocation>> parse(const std::string& text, const std::string& place) {
  const std::string_view content =
      std::string_view(text).substr(text.starts_with("\uFEFF") ? 3 : 0);
  const bool is_json = trimmed(content).starts_with('{') || trimmed(content).starts_with('[');
  return is_json ? parse_reply(content, place) : parse_export(text, place);
}

Result<std::vector<Allocation>> fetch(const std::string& url, Interval window,
                                      const http::ClientOptions& options) {
  TRY(http::check_url(url));
  const http::Client client = TRY(http::Client::create(options));
  if (url.contains("?window=") || url.contains("&window=")) return fetch_one(client, url);
  std::vector<Allocation> all;
  // A day at a time, since OpenCost works a whole reply out in memory.
  const Instant end = ceil_to(window.end, kHour);
  for (Instant start = floor_to(window.start, kHour); start < end; start += kDay) {
    auto day = TRY(fetch_one(client, url_for(url, {start, std::min(start + kDay, end)})));
    std::ranges::move(day, std::back_inserter(all));
  }
  return all;
}

}  // namespace gputally::opencost
