#pragma once

#include <array>
#include <boost/asio/buffer.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <functional>
#include <memory>

namespace gputally::listener {

using Socket = boost::asio::ip::tcp::socket;

// Bytes with or without TLS, so that HTTP is compiled once for both.
class Stream {
 public:
  using Done = std::function<void(boost::system::error_code, std::size_t)>;
  using Buffers = std::array<boost::asio::const_buffer, 2>;

  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  virtual void read_some(boost::asio::mutable_buffer into, Done done) = 0;
  virtual void write(const Buffers& all, Done done) = 0;
  virtual Socket& socket() = 0;
};

class Tls {
 public:
  Tls() = default;
  Tls(const Tls&) = delete;
  Tls& operator=(const Tls&) = delete;
  virtual ~Tls() = default;

  // The first read shakes hands.
  [[nodiscard]] virtual std::unique_ptr<Stream> wrap(Socket socket) const = 0;
};

}  // namespace gputally::listener
