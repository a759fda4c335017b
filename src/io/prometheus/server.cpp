#include "io/prometheus/server.h"

#include <algorithm>
#include <atomic>

#include "base/core/text.h"
#include "io/http/url.h"
#include "io/prometheus/label_filter.h"
#include "io/prometheus/names.h"
#include "io/prometheus/query_api.h"
#include "io/prometheus/remote_read.h"

namespace gputally::prometheus {
namespace {

// Remote read adds the server's external labels after it has matched, and turns an equality on one
// of them into a test for its absence, which loses the series that carry the label themselves. So
// the server is asked for "matching or absent", and the reply is filtered here.
Matcher matching_or_absent(const Matcher& matcher) {
  using enum Matcher::Test;
  if (matcher.test == equal) return one_of(matcher.label, {matcher.value, ""});
  if (matcher.test == regex) return {matcher.label, regex, matcher.value + '|'};
  if (matcher.test == not_equal && matcher.value.empty()) return {matcher.label, regex, ".*"};
  return matcher;
}

std::vector<Query> queries_for(const std::vector<Selector>& selectors,
                               const std::vector<Matcher>& in_all) {
  std::vector<Query> queries;
  for (const Selector& selector : selectors) {
    if (selector.metrics.empty()) continue;
    Query& query = queries.emplace_back();
    query.push_back(one_of(std::string(kMetricLabel), selector.metrics));
    query.insert(query.end(), selector.matchers.begin(), selector.matchers.end());
    query.insert(query.end(), in_all.begin(), in_all.end());
  }
  return queries;
}

class ServerSource final : public Source {
 public:
  ServerSource(Endpoint endpoint, LabelFilter filter, ServerOptions options)
      : endpoint_(std::move(endpoint)),
        query_api_(endpoint_, std::move(options.on_warning)),
        filter_(std::move(filter)),
        matchers_(std::move(options.matchers)),
        protocol_(options.protocol) {}

  [[nodiscard]] Result<std::vector<SeriesRef>> fetch(const std::vector<Selector>& selectors,
                                                     Interval range) const override {
    const std::vector<Query> queries = queries_for(selectors, matchers_);
    if (queries.empty() || range.empty()) return {};
    if (protocol_ != Protocol::json) {
      RemoteReply reply = TRY(read_remotely(selectors, range));
      if (reply.unusable) {
        if (!settle_on(Protocol::json)) return std::unexpected(std::move(*reply.unusable));
      } else if (reply.series.empty() || settle_on(Protocol::remote_read)) {
        return std::move(reply.series);
      }
    }
    return query_api_.fetch(queries, range);
  }

  [[nodiscard]] Result<bool> may_have(const std::vector<std::string>& metrics,
                                      Interval range) const override {
    return query_api_.may_have({one_of(std::string(kMetricLabel), metrics)}, range);
  }

 private:
  [[nodiscard]] Result<RemoteReply> read_remotely(const std::vector<Selector>& selectors,
                                                  Interval range) const {
    std::vector<Matcher> widened(matchers_.size());
    std::ranges::transform(matchers_, widened.begin(), matching_or_absent);
    RemoteReply reply = TRY(remote_read(endpoint_, queries_for(selectors, widened), range));
    std::erase_if(reply.series, [&](const SeriesRef& one) { return !filter_.passes(one->name()); });
    return reply;
  }

  // The first protocol to serve series serves them all. Only remote read adds external labels, so
  // a mixture could show one card under two names.
  bool settle_on(Protocol wanted) const {
    Protocol settled = Protocol::automatic;
    return protocol_.compare_exchange_strong(settled, wanted) || settled == wanted;
  }

  Endpoint endpoint_;
  QueryApi query_api_;
  LabelFilter filter_;
  std::vector<Matcher> matchers_;
  mutable std::atomic<Protocol> protocol_;
};

// People paste the address of the API, or of the page that their browser shows.
Endpoint endpoint_at(std::string_view url, http::Client client) {
  url = url.substr(0, url.find('#'));
  std::string_view base = url.substr(0, url.find('?'));
  std::string_view parameters = url.substr(base.size());
  while (base.ends_with('/')) {
    base.remove_suffix(1);
  }
  const std::size_t path = std::min(base.find('/', base.find("//") + 2), base.size());
  for (const std::string_view ending :
       {"/api/v1/query", "/api/v1/query_range", "/api/v1/read", "/api/v1", "/graph"}) {
    if (!base.substr(path).ends_with(ending)) continue;
    base.remove_suffix(ending.size());
    parameters = {};
    break;
  }
  return {std::move(client), std::string(base), std::string(parameters)};
}

}  // namespace

Result<std::unique_ptr<Source>> server_source(ServerOptions options) {
  std::string url(trimmed(options.url));
  const bool is_local = url.starts_with("localhost:") || url.starts_with("127.0.0.1:");
  if (is_local && !url.contains('@')) url = "http://" + url;
  TRY(http::check_url(url));
  LabelFilter filter = TRY(LabelFilter::compile(options.matchers));
  http::Client client = TRY(http::Client::create(options.http));
  return std::make_unique<ServerSource>(endpoint_at(url, std::move(client)), std::move(filter),
                                        std::move(options));
}

}  // namespace gputally::prometheus
