#include "io/kube/session.h"

#include <fmt/core.h>

#include "base/core/calendar.h"
#include "base/core/text.h"
#include "io/http/url.h"

namespace gputally::kube {
namespace {

struct Address {
  std::string scheme;
  std::string host;
  std::string port;  // With its colon, or empty.
  std::string path;  // A prefix, as some proxies have.
};

Address address_of(std::string_view server) {
  Address address{.scheme = "https://"};
  if (const std::size_t mark = server.find("://"); mark != std::string_view::npos) {
    address.scheme = lower_case(server.substr(0, mark + 3));
    server.remove_prefix(mark + 3);
  }
  while (server.ends_with('/'))
    server.remove_suffix(1);
  const std::string_view authority = server.substr(0, server.find('/'));
  address.host = authority.ends_with(']') ? authority : authority.substr(0, authority.rfind(':'));
  address.port = authority.substr(address.host.size());
  address.path = server.substr(authority.size());
  return address;
}

}  // namespace

Session::Session(Config config) : config_(std::move(config)) {
  Address address = address_of(config_.server);
  const bool is_local =
      address.host == "127.0.0.1" || address.host == "localhost" || address.host == "[::1]";
  const bool has_tls = address.scheme == "https://";
  sends_credentials_ = has_tls || is_local;
  options_ = {.basic_credentials = sends_credentials_ ? config_.basic_credentials : "",
              .verify_server = config_.verify_server,
              .headers = config_.headers};
  // Like kubectl, reach this machine directly whatever proxy the environment names.
  if (!config_.proxy.empty() || is_local) options_.proxy = config_.proxy;
  if (has_tls && !config_.tls_server_name.empty()) {
    options_.connect_to = address.host + (address.port.empty() ? ":443" : address.port);
    const std::string& name = config_.tls_server_name;
    address.host = name.contains(':') ? "[" + name + "]" : name;
  }
  base_url_ = address.scheme + address.host + address.port + address.path;
}

std::string Session::shown_server() const {
  return http::shown_url(config_.server);
}

Result<Credentials> Session::credentials() {
  if (!sends_credentials_) return Credentials{};
  Credentials given{.token = TRY(config_.token.read()),
                    .certificate = TRY(config_.certificate.read()),
                    .key = TRY(config_.key.read())};
  if (!config_.exec || given != Credentials{}) return given;
  if (!from_plugin_ || current_time() >= from_plugin_->expires) {
    from_plugin_ = TRY(run_plugin(config_));
  }
  return *from_plugin_;
}

Result<http::Client> Session::client(bool renew) {
  const std::scoped_lock lock(mutex_);
  if (renew) from_plugin_.reset();
  const Credentials now = TRY(credentials());
  const std::string authority = TRY(config_.authority.read());
  if (client_ && now.token == options_.bearer_token && authority == options_.ca_pem &&
      now.certificate == options_.client_certificate_pem && now.key == options_.client_key_pem) {
    return *client_;
  }
  client_.reset();
  options_.bearer_token = now.token;
  options_.client_certificate_pem = now.certificate;
  options_.client_key_pem = now.key;
  options_.ca_pem = authority;
  const Result<http::Client> created = http::Client::create(options_);
  if (!created) {
    return bad_input(config_.origin + ": " + created.error().message, "Check its user.");
  }
  return client_.emplace(*created);
}

Result<http::Response> Session::attempt(const http::Request& request,
                                        const http::Receiver& receiver, bool renew) {
  Result<http::Response> response = TRY(client(renew)).stream(request, receiver);
  if (response) return response;
  response.error().hint = fmt::format(
      "The address and certificates come from {}. Check that `kubectl version` works with it.",
      config_.origin);
  return response;
}

Result<http::Response> Session::stream(http::Request request, const http::Receiver& receiver) {
  request.url = base_url_ + request.url;
  request.headers.emplace_back("Accept: application/json");
  http::Response response = TRY(attempt(request, receiver, false));
  const bool may_have_rotated = config_.exec || !config_.token.file.empty();
  if (response.status == 401 && may_have_rotated) return attempt(request, receiver, true);
  return response;
}

}  // namespace gputally::kube
