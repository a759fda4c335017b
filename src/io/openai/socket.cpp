#include "io/openai/socket.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>
#include <optional>
#include <vector>

namespace gputally::openai {
namespace {

namespace asio = boost::asio;
namespace ssl = asio::ssl;
using asio::ip::tcp;
using boost::system::error_code;

// What all connections to one server share.
struct Server {
  std::string host;
  std::vector<tcp::endpoint> endpoints;  // The one that last answered is first.
  std::optional<ssl::context> tls;
};

class AsioSocket : public Socket, public std::enable_shared_from_this<AsioSocket> {
 public:
  AsioSocket(asio::io_context& context, std::shared_ptr<Server> server)
      : server_(std::move(server)), tcp_(context) {}

  void send(std::shared_ptr<const std::string> bytes, Listener listener) override {
    outgoing_ = std::move(bytes);
    listener_ = std::make_shared<Listener>(std::move(listener));
    if (is_open()) return write();
    connect();
  }

  void rest() override {
    listener_.reset();
    // The server answered before it had read the whole request.
    if (writing_) close();
  }

  void close() override {
    listener_.reset();
    error_code ignored;
    std::ignore = tcp_.close(ignored);
  }

  [[nodiscard]] bool is_open() const override { return tcp_.is_open(); }

 private:
  void end(Result<void> how) {
    const std::shared_ptr<Listener> listener = listener_;
    close();
    if (listener) listener->closed(std::move(how));
  }

  void connect() {
    const auto connected = [self = shared_from_this()](error_code error, const tcp::endpoint& to) {
      if (error || !self->listener_)
        return self->end(failure("cannot connect: " + error.message()));
      std::vector<tcp::endpoint>& endpoints = self->server_->endpoints;
      std::swap(endpoints.front(), *std::ranges::find(endpoints, to));
      std::ignore = self->tcp_.set_option(tcp::no_delay(true), error);
      if (self->server_->tls) return self->shake_hands();
      self->begin();
    };
    asio::async_connect(tcp_, server_->endpoints, connected);
  }

  void shake_hands() {
    SSL* session = tls_.emplace(tcp_, *server_->tls).native_handle();
    std::string& host = server_->host;
    // An IP address is checked against the certificate too, but must not be sent as a name.
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) != 1) {
      SSL_set1_host(session, host.c_str());
      SSL_set_tlsext_host_name(session, host.data());
    }
    tls_->async_handshake(ssl::stream_base::client, [self = shared_from_this()](error_code error) {
      if (!error) return self->begin();
      const auto verdict = SSL_get_verify_result(self->tls_->native_handle());
      const std::string cause =
          verdict == X509_V_OK ? error.message() : X509_verify_cert_error_string(verdict);
      self->end(failure("TLS failed: " + cause));
    });
  }

  void begin() {
    if (!listener_) return;
    write();
    read();
  }

  template <class Action>
  void with_stream(Action action) {
    if (tls_) return action(*tls_);
    action(tcp_);
  }

  // A write that fails is left for the read to report, since a reply may have come all the same.
  void write() {
    writing_ = true;
    const auto written = [self = shared_from_this()](error_code, std::size_t) {
      self->writing_ = false;
      self->outgoing_.reset();
    };
    with_stream(
        [&](auto& stream) { asio::async_write(stream, asio::buffer(*outgoing_), written); });
  }

  void read() {
    const auto arrived = [self = shared_from_this()](error_code error, std::size_t size) {
      self->deliver(error, size);
    };
    with_stream([&](auto& stream) { stream.async_read_some(asio::buffer(incoming_), arrived); });
  }

  void deliver(error_code error, std::size_t size) {
    // Many servers close without TLS's own farewell. HTTP tells whether a reply was cut.
    if (error == asio::error::eof || error == ssl::error::stream_truncated) return end({});
    if (error) return end(failure("the connection broke: " + error.message()));
    // A copy, because the listener may replace itself.
    const std::shared_ptr<Listener> listener = listener_;
    if (!listener) return close();
    listener->data({incoming_.data(), size});
    if (is_open()) read();
  }

  std::shared_ptr<Server> server_;
  tcp::socket tcp_;
  std::optional<ssl::stream<tcp::socket&>> tls_;
  std::shared_ptr<Listener> listener_;
  std::shared_ptr<const std::string> outgoing_;
  bool writing_ = false;
  std::array<char, 4096> incoming_{};
};

Result<ssl::context> tls_context(const std::string& ca_file) {
  ssl::context context(ssl::context::tls_client);
  context.set_verify_mode(ssl::verify_peer);
  error_code error;
  std::ignore = ca_file.empty() ? context.set_default_verify_paths(error)
                                : context.load_verify_file(ca_file, error);
  if (!error) return context;
  return bad_input(fmt::format("{}: no certificates can be read from it", ca_file),
                   "Give --ca-file a PEM file.");
}

}  // namespace

Result<Dialer> make_dialer(Loop& loop, const Address& address, const std::string& ca_file) {
  const auto server = std::make_shared<Server>(address.host);
  if (address.tls) server->tls = TRY(tls_context(ca_file));

  error_code error;
  tcp::resolver resolver(loop.context());
  for (const auto& entry : resolver.resolve(address.host, std::to_string(address.port),
                                            tcp::resolver::numeric_service, error)) {
    server->endpoints.push_back(entry.endpoint());
  }
  if (error) {
    return failure(fmt::format("{}: cannot find the host: {}", address.url(""), error.message()),
                   "Check the URL.");
  }
  return [&loop, server] { return std::make_shared<AsioSocket>(loop.context(), server); };
}

}  // namespace gputally::openai
