#include "app/server/server.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/server/frame.h"
#include "app/server/reading.h"
#include "app/server/receiver.h"
#include "app/server/responses.h"
#include "app/terminal/messages.h"
#include "base/core/parallel.h"

namespace gputally::server {
namespace {

using listener::Reply;
using listener::Request;
using listener::Response;

constexpr std::size_t kMostWaitingWrites = 256;

const Route* route_at(std::string_view path) {
  const auto found = std::ranges::find(routes(), path, &Route::path);
  return found == routes().end() ? nullptr : &*found;
}

// For counting by, so it must be one of a few.
std::string route_name(const std::string& path) {
  const bool known =
      route_at(path) != nullptr || is_receiver(path) || path == "/healthz" || path == "/readyz";
  return known ? path : "other";
}

void send(const Reply& reply, Response response) {
  reply(std::make_shared<const Response>(std::move(response)));
}

Response too_busy() {
  return refusal(503, "too many requests are waiting", "Try again in a moment.");
}

Response unknown_caller(const Options& options) {
  if (!options.has_tokens()) {
    return refusal(403, "this server is reached through its proxy",
                   "It must set X-Forwarded-User.");
  }
  Response response = refusal(401, "this needs a token",
                              "Send it as Authorization: Bearer, or in a browser as the password.");
  response.headers = {{"WWW-Authenticate", R"(Basic realm="gputally", charset="UTF-8")"},
                      {"WWW-Authenticate", R"(Bearer realm="gputally")"}};
  return response;
}

Response wrong_method(const std::string& allowed) {
  Response response = refusal(405, "this path takes only " + allowed);
  response.headers = {{"Allow", allowed}};
  return response;
}

// One request's fault must not end the server.
template <class Work>
Response guarded(const Work& work) try {
  return work();
} catch (const std::exception& error) {
  cli::print_error({.message = std::string("internal error: ") + error.what(),
                    .hint = "Please report this as a bug."});
  return refusal(500, "internal error", "The server's log has its cause.");
}

}  // namespace

Server::Server(const Options& options, Watch& watch, Counters& counters)
    : options_(options),
      watch_(watch),
      counters_(counters),
      answers_({.threads = std::clamp<std::size_t>(core_count(), 2, 4)}),
      writer_(1, kMostWaitingWrites) {}

listener::Service Server::service() {
  listener::Service service;
  service.screen = [this](const Request& request) {
    std::optional<Response> response = screen(request);
    if (response) counters_.count_request(route_name(request.path), response->status);
    return response;
  };
  service.answer = [this](Request request, Reply reply) {
    const Reply counted = [this, name = request.path, reply = std::move(reply)](auto response) {
      counters_.count_request(name, response->status);
      reply(std::move(response));
    };
    const Route* route = route_at(request.path);
    route != nullptr ? read(request, *route, counted) : write(std::move(request), counted);
  };
  if (!options_.tls_cert.empty()) service.tls = [this] { return watch_.settings()->tls; };
  return service;
}

std::optional<Viewer> Server::viewer_of(const Request& request) const {
  if (!options_.authenticates()) return Viewer{.reads_all = true, .writes = true};
  return identify(request, watch_.settings()->grants, options_.proxies);
}

std::optional<Response> Server::screen(const Request& request) const {
  const bool reads = request.method == "GET" || request.method == "HEAD";
  if (reads && request.path == "/healthz") return Response{.body = "ok\n"};
  if (reads && request.path == "/readyz") {
    if (watch_.ledger_answers()) return Response{.body = "ok\n"};
    return Response{.status = 503, .body = "The ledger does not answer.\n"};
  }
  if (std::optional<Response> asset = asset_at(request.path); asset && reads) return asset;

  if (!options_.authenticates() && !options_.no_auth &&
      !listener::names_no_website(request.header("host"))) {
    return refusal(403, "without tokens, this server answers only to localhost or its address",
                   "Behind a proxy, start it with --trusted-proxy, --tokens or --no-auth.");
  }
  const std::optional<Viewer> viewer = viewer_of(request);
  if (!viewer) return unknown_caller(options_);
  if (is_receiver(request.path)) {
    if (request.method != "POST") return wrong_method("POST");
    if (!viewer->writes) return refusal(403, "this needs the role write");
    return screen_upload(request);
  }
  const Route* route = route_at(request.path);
  if (route == nullptr)
    return refusal(404, "there is nothing here", "Start at /, or see /api/v1/openapi.yaml.");
  if (!reads) return wrong_method("GET, HEAD");
  if (request.has_body) return refusal(400, "a request to read takes no body");
  if (!route->admits(*viewer)) {
    return refusal(
        403, route->whole_fleet ? "this needs the role read-all" : "this needs a role that reads");
  }
  return std::nullopt;
}

void Server::read(const Request& request, const Route& route, Reply reply) {
  // In this order, so that settings are never older than their generation.
  const std::uint64_t generation = watch_.generation();
  const std::shared_ptr<const Settings> settings = watch_.settings();
  // Its token may have been withdrawn since it was screened.
  const std::optional<Viewer> viewer = viewer_of(request);
  if (!viewer || !route.admits(*viewer)) return send(reply, unknown_caller(options_));

  Reading reading{route,   options_,     settings->config_text, settings->calendar,
                  *viewer, request.query};
  if (viewer->reads_all && settings->ignores_an_edit) {
    reading.faults.emplace_back(
        "An edit of its settings is faulty, and the earlier ones stay in force.");
  }
  if (counters_.collecting_fails()) reading.faults.emplace_back("Collecting fails.");
  if (route.path == "/metrics" && viewer->reads_all) {
    reply = [own = counters_.metrics(!settings->ignores_an_edit), reply](const auto& fleet) {
      Response whole = *fleet;
      if (whole.status == 200) whole.body += own;
      send(reply, std::move(whole));
    };
  }
  // Windows such as the last 7 days move on with the hour.
  const std::string key =
      fmt::format("{} {} {}?{}\n{}", unix_ms(floor_to(options_.now(), kHour)), viewer->reads_all,
                  route.path, request.query, fmt::join(viewer->teams, std::string_view("\0", 1)));
  const auto work = [reading] { return guarded([&] { return answer(reading); }); };
  if (!answers_.ask(key, generation, work, reply)) send(reply, too_busy());
}

void Server::write(Request request, const Reply& reply) {
  auto job = [this, reply, upload = std::move(request)] {
    Response response =
        guarded([&] { return receive(upload, options_, watch_.settings()->calendar); });
    // Before the answer, so that whoever has it also reads what was written.
    if (response.status == 200) watch_.note_change();
    send(reply, std::move(response));
  };
  if (!writer_.submit(std::move(job))) send(reply, too_busy());
}

}  // namespace gputally::server
