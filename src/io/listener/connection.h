#pragma once

#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <memory>
#include <optional>

#include "io/listener/listener.h"
#include "io/listener/stream.h"

namespace gputally::listener {

// What a listener's connections have in common. Only its thread touches this.
struct Shared {
  Limits limits;
  Service service;
  std::size_t body_bytes = 0;  // Set aside for the requests under way.
  bool draining = false;
};

// One caller's requests, one after another.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(std::unique_ptr<Stream> stream, Shared& shared);

  void next_request();
  void close();

  [[nodiscard]] bool is_open() const { return stream_->socket().is_open(); }
  // Whether a request has been let in, and has yet to be answered.
  [[nodiscard]] bool is_busy() const { return busy_; }
  // Whether not a byte of another request has come.
  [[nodiscard]] bool is_idle() const;
  [[nodiscard]] auto deadline() const { return deadline_.expiry(); }

 private:
  void close_after(Duration time);
  void read();
  void parse();
  void refuse_malformed(boost::system::error_code error);
  void screen();
  void hand_over();
  void refuse(Response response);
  void write(std::shared_ptr<const Response> response);
  void release_body();
  void discard();

  std::unique_ptr<Stream> stream_;
  Shared& shared_;
  boost::asio::steady_timer deadline_;
  std::string peer_;
  boost::beast::flat_buffer buffer_;
  std::optional<boost::beast::http::request_parser<boost::beast::http::string_body>> parser_;
  Request request_;
  std::string head_;  // Of the response being written.
  std::size_t reserved_ = 0;
  bool busy_ = false;
};

}  // namespace gputally::listener
