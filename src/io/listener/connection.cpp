#include "io/listener/connection.h"

#include <fmt/core.h>

#include <boost/asio/post.hpp>
#include <boost/beast/http/error.hpp>
#include <boost/beast/http/status.hpp>

#include "base/core/text.h"

namespace gputally::listener {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

constexpr std::size_t kReadBytes = 16 * 1024;
constexpr Duration kLinger = 2 * kSecond;
constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";

Request request_of(const http::request_header<>& head) {
  const std::string_view target = head.target();
  const std::size_t mark = target.find('?');
  Request request{.path = std::string(target.substr(0, mark)), .method = head.method_string()};
  if (mark != std::string_view::npos) request.query = target.substr(mark + 1);
  for (const auto& field : head) {
    request.headers.emplace_back(lower_case(field.name_string()), field.value());
  }
  return request;
}

std::string head_of(const Response& response, bool keep_alive) {
  const std::string_view reason = http::obsolete_reason(http::int_to_status(response.status));
  std::string head = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n"
      "X-Content-Type-Options: nosniff\r\n",
      response.status, reason, response.content_type, response.body.size(),
      keep_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : response.headers) {
    head += fmt::format("{}: {}\r\n", name, printable(value));
  }
  return head + "\r\n";
}

Response too_large(const Limits& limits) {
  return {.status = 413,
          .body = fmt::format("The body is over {} MiB. Send smaller batches.\n",
                              limits.body_bytes >> 20U)};
}

}  // namespace

Connection::Connection(std::unique_ptr<Stream> stream, Shared& shared)
    : stream_(std::move(stream)), shared_(shared), deadline_(stream_->socket().get_executor()) {
  error_code gone;
  peer_ = stream_->socket().remote_endpoint(gone).address().to_string();
  std::ignore = stream_->socket().set_option(asio::ip::tcp::no_delay(true), gone);
}

void Connection::next_request() {
  close_after(shared_.limits.time);
  request_ = {};
  parser_.emplace().header_limit(shared_.limits.header_bytes);
  // The limit comes once the service has seen the headers, so that its refusal goes first.
  parser_->body_limit(UINT64_MAX);
  parse();
}

void Connection::close() {
  release_body();
  error_code ignored;
  std::ignore = stream_->socket().close(ignored);
  deadline_.cancel();
}

bool Connection::is_idle() const {
  error_code gone;
  return !busy_ && !parser_->got_some() && stream_->socket().available(gone) == 0;
}

// The wait also keeps this alive, so that it is always closed before it ends.
void Connection::close_after(Duration time) {
  deadline_.expires_after(time);
  deadline_.async_wait([self = shared_from_this()](error_code cancelled) {
    // It may have been put off after it fell due.
    if (!cancelled && self->deadline() <= std::chrono::steady_clock::now()) self->close();
  });
}

void Connection::read() {
  stream_->read_some(buffer_.prepare(kReadBytes),
                     [self = shared_from_this()](error_code error, std::size_t count) {
                       if (error || !self->is_open()) return self->close();
                       self->buffer_.commit(count);
                       self->parse();
                     });
}

void Connection::parse() {
  while (!parser_->is_done() && buffer_.size() > 0) {
    error_code error;
    buffer_.consume(parser_->put(buffer_.data(), error));
    if (error == http::error::need_more) break;
    if (error) return refuse_malformed(error);
    if (!busy_ && parser_->is_header_done()) return screen();
  }
  if (parser_->is_done()) return hand_over();
  // Beast has no limit on a chunk's own header.
  if (buffer_.size() > shared_.limits.header_bytes)
    return refuse_malformed(http::error::header_limit);
  read();
}

void Connection::refuse_malformed(error_code error) {
  if (error == http::error::body_limit) return refuse(too_large(shared_.limits));
  if (error == http::error::header_limit) {
    return refuse({.status = 431, .body = "The request's headers are too large.\n"});
  }
  refuse({.status = 400, .body = "This is not an HTTP request.\n"});
}

void Connection::screen() {
  busy_ = true;
  request_ = request_of(parser_->get().base());
  request_.peer = peer_;
  request_.has_body = !parser_->is_done();
  if (std::optional<Response> answer = shared_.service.screen(request_)) {
    return refuse(*std::move(answer));
  }
  if (!request_.has_body) return hand_over();

  const Limits& limits = shared_.limits;
  const std::uint64_t bytes = parser_->content_length().value_or(limits.body_bytes);
  if (bytes > limits.body_bytes) return refuse(too_large(limits));
  if (shared_.body_bytes + bytes > limits.all_body_bytes) {
    return refuse({.status = 503,
                   .body = "Too much is being sent at once. Try again.\n",
                   .headers = {{"Retry-After", "1"}}});
  }
  reserved_ = bytes;
  shared_.body_bytes += bytes;
  parser_->body_limit(limits.body_bytes);
  if (!equal_ignoring_case(request_.header("expect"), "100-continue")) return parse();
  stream_->write({asio::buffer(kContinue)},
                 [self = shared_from_this()](error_code error, std::size_t) {
                   error ? self->close() : self->parse();
                 });
}

void Connection::hand_over() {
  // How long an answer may take is the service's business.
  close_after(kDay);
  request_.body = std::move(parser_->get().body());
  const auto reply = [weak = weak_from_this(), executor = deadline_.get_executor()](
                         std::shared_ptr<const Response> response) {
    asio::post(executor, [weak, response = std::move(response)] {
      if (const auto self = weak.lock(); self && self->is_open()) self->write(response);
    });
  };
  shared_.service.answer(std::move(request_), reply);
}

void Connection::refuse(Response response) {
  write(std::make_shared<const Response>(std::move(response)));
}

void Connection::write(std::shared_ptr<const Response> response) {
  release_body();
  close_after(shared_.limits.time);
  const bool keep_alive = parser_->is_done() && parser_->keep_alive() && !shared_.draining;
  head_ = head_of(*response, keep_alive);
  const bool head_only = parser_->get().method() == http::verb::head;
  const Stream::Buffers all = {asio::buffer(head_),
                               asio::buffer(response->body, head_only ? 0 : SIZE_MAX)};
  stream_->write(all, [self = shared_from_this(), keep_alive, kept = std::move(response)](
                          error_code error, std::size_t) {
    self->busy_ = false;
    if (error || !self->is_open()) return self->close();
    if (keep_alive && !self->shared_.draining) return self->next_request();
    if (self->parser_->is_done()) return self->close();
    std::ignore = self->stream_->socket().shutdown(Socket::shutdown_send, error);
    self->close_after(kLinger);
    self->discard();
  });
}

void Connection::release_body() {
  shared_.body_bytes -= std::exchange(reserved_, 0);
}

// Closing with bytes unread resets the connection, and the caller might never see the refusal.
void Connection::discard() {
  buffer_.clear();
  stream_->socket().async_read_some(buffer_.prepare(kReadBytes),
                                    [self = shared_from_this()](error_code error, std::size_t) {
                                      error ? self->close() : self->discard();
                                    });
}

}  // namespace gputally::listener
