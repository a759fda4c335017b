#include "io/listener/listener.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <charconv>
#include <optional>

#include "base/core/text.h"

namespace gputally::listener {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr Duration kAcceptPause{100};

Result<tcp::endpoint> parse_address(const std::string& address) {
  const auto refuse = [&] {
    return bad_input(fmt::format("\"{}\" is not an address to listen on", address),
                     "Write an IP and a port, as in 127.0.0.1:8080, [::1]:8080 or :8080.");
  };
  const std::size_t colon = address.rfind(':');
  if (colon == std::string::npos) return refuse();
  std::uint16_t port = 0;
  const char* end = address.data() + address.size();
  const auto parsed = std::from_chars(address.data() + colon + 1, end, port);

  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host == "localhost") host = "127.0.0.1";
  error_code error;
  const auto ip = asio::ip::make_address(colon == 0 ? "0.0.0.0" : host, error);
  if (error || parsed.ec != std::errc() || parsed.ptr != end) return refuse();
  return tcp::endpoint(ip, port);
}

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, const Limits& limits, const Handler& handler)
      : socket_(std::move(socket)),
        deadline_(socket_.get_executor()),
        limits_(limits),
        handler_(handler) {}

  void read() {
    deadline_.expires_after(limits_.time);
    deadline_.async_wait([weak = weak_from_this()](error_code cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) self->close();
    });
    parser_.emplace().header_limit(limits_.header_bytes);
    http::async_read_header(
        socket_, buffer_, *parser_,
        [self = shared_from_this()](error_code error, std::size_t) { self->answer(error); });
  }

  void close() {
    error_code ignored;
    std::ignore = socket_.close(ignored);
  }

  [[nodiscard]] bool is_open() const { return socket_.is_open(); }
  [[nodiscard]] auto deadline() const { return deadline_.expiry(); }

 private:
  void answer(error_code error) {
    if (error == http::error::header_limit) {
      return write({.status = 431, .body = "The request's headers are too large.\n"}, false);
    }
    if (error == http::error::end_of_stream || !is_open()) return;
    if (error) return write({.status = 400, .body = "This is not an HTTP request.\n"}, false);

    const auto& message = parser_->get();
    if (message.method() != http::verb::get && message.method() != http::verb::head) {
      return write(
          {.status = 405, .body = "Use GET or HEAD.\n", .headers = {{"Allow", "GET, HEAD"}}},
          false);
    }
    if (!parser_->is_done()) return write({.status = 413, .body = "Send no body.\n"}, false);
    write(handler_(request()), message.keep_alive());
  }

  [[nodiscard]] Request request() const {
    const std::string_view target = parser_->get().target();
    const std::size_t mark = target.find('?');
    Request request{.path = std::string(target.substr(0, mark))};
    if (mark != std::string_view::npos) request.query = target.substr(mark + 1);
    for (const auto& field : parser_->get()) {
      request.headers.emplace_back(lower_case(field.name_string()), field.value());
    }
    return request;
  }

  void write(Response response, bool keep_alive) {
    reply_ = {};
    reply_.result(response.status);
    reply_.set(http::field::content_type, response.content_type);
    reply_.set("X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : response.headers)
      reply_.set(name, value);
    reply_.keep_alive(keep_alive);
    reply_.content_length(response.body.size());
    if (parser_->get().method() != http::verb::head) reply_.body() = std::move(response.body);
    http::async_write(socket_, reply_, [self = shared_from_this()](error_code error, std::size_t) {
      // An idle connection must not keep a large body in memory.
      std::string().swap(self->reply_.body());
      if (!error && self->reply_.keep_alive()) self->read();
    });
  }

  tcp::socket socket_;
  asio::steady_timer deadline_;
  const Limits& limits_;
  const Handler& handler_;
  boost::beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::empty_body>> parser_;
  http::response<http::string_body> reply_;
};

}  // namespace

struct Listener::State {
  Limits limits;
  Handler handler;
  asio::io_context context{1};
  tcp::acceptor acceptor{context};
  asio::signal_set signals{context, SIGINT, SIGTERM};
  asio::steady_timer pause{context};
  std::vector<std::weak_ptr<Connection>> connections;

  void make_room() {
    std::erase_if(connections, [](const auto& weak) {
      const auto connection = weak.lock();
      return !connection || !connection->is_open();
    });
    if (connections.size() < limits.connections) return;
    const auto deadline = [](const auto& weak) { return weak.lock()->deadline(); };
    std::ranges::min_element(connections, {}, deadline)->lock()->close();
  }

  void accept() {
    acceptor.async_accept([this](error_code error, tcp::socket socket) {
      if (error) {
        // Out of descriptors, most likely: trying again at once would spin.
        pause.expires_after(kAcceptPause);
        return pause.async_wait([this](error_code) { accept(); });
      }
      make_room();
      const auto connection = std::make_shared<Connection>(std::move(socket), limits, handler);
      connections.push_back(connection);
      connection->read();
      accept();
    });
  }
};

Result<Listener> Listener::open(const std::string& address, Limits limits) try {
  const tcp::endpoint endpoint = TRY(parse_address(address));
  auto state = std::make_shared<State>();
  state->limits = limits;
  state->acceptor = tcp::acceptor(state->context, endpoint);
  return Listener(std::move(state));
} catch (const boost::system::system_error& error) {
  return failure(fmt::format("cannot listen on {}: {}", address, error.code().message()),
                 "Choose another address with --listen.");
}

std::string Listener::address() const {
  const tcp::endpoint endpoint = state_->acceptor.local_endpoint();
  const std::string ip = endpoint.address().to_string();
  return fmt::format("{}:{}", endpoint.address().is_v6() ? "[" + ip + "]" : ip, endpoint.port());
}

void Listener::run(Handler handler) {
  state_->handler = std::move(handler);
  state_->signals.async_wait([this](error_code, int) { state_->context.stop(); });
  state_->accept();
  state_->context.run();
}

}  // namespace gputally::listener
