#include "io/http/client.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "base/core/text.h"
#include "io/http/connection.h"
#include "io/http/credentials.h"
#include "io/http/url.h"

namespace gputally::http {
namespace {

constexpr Duration kFirstPause = kSecond / 2;
constexpr Duration kLongestPause = 30 * kSecond;

std::string after_attempts(int attempts) {
  return attempts > 1 ? fmt::format(" (after {} attempts)", attempts) : "";
}

// Go servers wrap an error in its context, so the cause is at the end.
std::string shortened(std::string_view words) {
  constexpr std::size_t kFront = 60;
  constexpr std::size_t kBack = 300;
  std::string line(words);
  std::ranges::replace(line, '\n', ' ');
  if (line.size() > kFront + kBack) line.replace(kFront, line.size() - kFront - kBack, " ... ");
  return printable(line);
}

std::string hint_for(int status) {
  if (status == 401 || status == 403) {
    return "Give valid credentials with --bearer-token-file or --basic-auth-file, or in "
           "GPUTALLY_BEARER_TOKEN or GPUTALLY_BASIC_AUTH. A tenant goes in --header, as in "
           "'X-Scope-OrgID: NAME'.";
  }
  if (status >= 300 && status < 400) {
    return "Redirects are not followed. If that is a login page, give --bearer-token-file or "
           "--basic-auth-file, or reach the server with `kubectl port-forward`. Otherwise use the "
           "new address.";
  }
  if (status == 404) return "Check the URL, and whether the server needs a path prefix.";
  if (status == 429) return "The server limits requests. Try again later, or raise --retries.";
  if (is_transient(status)) return "The server is busy or down. Try again, or raise --retries.";
  return "Check the URL, and look for the cause in the server's log.";
}

}  // namespace

struct Client::State {
  ClientOptions options;
  // A server that has never answered is a wrong address; one that has may be restarting.
  std::atomic<bool> has_answered = false;
  std::mutex mutex;
  std::vector<std::unique_ptr<Connection>> idle;

  std::unique_ptr<Connection> borrow(const CurlLibrary& curl) {
    const std::scoped_lock lock(mutex);
    if (idle.empty()) return std::make_unique<Connection>(curl);
    auto connection = std::move(idle.back());
    idle.pop_back();
    return connection;
  }

  Attempt attempt(const CurlLibrary& curl, const Request& request, const Receiver& receiver) {
    auto connection = borrow(curl);
    Attempt outcome = connection->attempt(options, request, receiver);
    if (outcome.response) has_answered = true;
    const std::scoped_lock lock(mutex);
    idle.push_back(std::move(connection));
    return outcome;
  }

  [[nodiscard]] bool may_pass(const Attempt& outcome) const {
    if (outcome.response) return is_transient(outcome.response->status);
    return outcome.fault == Attempt::Fault::dropped ||
           (outcome.fault == Attempt::Fault::unreachable && has_answered);
  }
};

Result<Client> Client::create(ClientOptions options) {
  TRY(check_options(options));
  if (!options.sleep) options.sleep = [](Duration pause) { std::this_thread::sleep_for(pause); };
  return Client(std::make_shared<State>(std::move(options)));
}

Result<Response> Client::stream(const Request& request, const Receiver& receiver) const {
  TRY(check_url(request.url));
  TRY(check_headers(request.headers));
  const CurlLibrary* curl = TRY(load_curl());
  const ClientOptions& options = state_->options;

  int attempts = 1;
  Attempt outcome = state_->attempt(*curl, request, receiver);
  for (Duration pause = kFirstPause;
       request.repeatable && attempts <= options.retries && state_->may_pass(outcome);
       pause = std::min(2 * pause, kLongestPause), ++attempts) {
    const Duration asked = outcome.response ? outcome.response->retry_after.value_or(pause) : pause;
    options.sleep(std::clamp(asked, pause, kLongestPause));
    outcome = state_->attempt(*curl, request, receiver);
  }

  if (!outcome.response) {
    Error error = outcome.response.error().at(shown_url(request.url));
    error.message += after_attempts(attempts);
    return std::unexpected(std::move(error));
  }
  outcome.response->attempts = attempts;
  blank_secrets(outcome.response->body, options, request.url);
  return std::move(outcome.response);
}

Result<Response> Client::send(const Request& request) const {
  std::string body;
  const auto start = [&](const Response& /*head*/) {
    body.clear();
    return true;
  };
  const auto data = [&](std::string_view bytes) {
    body += bytes;
    return true;
  };
  Response response = TRY(stream(request, {start, data}));
  if (response.ok()) response.body = std::move(body);
  return response;
}

bool is_transient(int status) {
  return status == 429 || status == 502 || status == 503 || status == 504;
}

Error status_error(const Request& request, const Response& response, std::string_view detail) {
  std::string message = fmt::format("{}: the server answered HTTP {}{}", shown_url(request.url),
                                    response.status, after_attempts(response.attempts));
  if (detail.empty() && !trimmed(response.body).starts_with('<')) detail = trimmed(response.body);
  if (!response.location.empty()) {
    message += ", a redirect to " + shown_url(response.location);
  } else if (response.status == 401) {
    // Its body is the likeliest to quote credentials, in any encoding.
    message += ": credentials are missing or wrong";
  } else if (!detail.empty()) {
    message += ": " + shortened(detail);
  }
  return failure(std::move(message), hint_for(response.status)).error();
}

}  // namespace gputally::http
