#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/core/error.h"
#include "base/core/time.h"

// The one HTTP server. Beast takes long to compile, so only listener.cpp includes it.
namespace gputally::listener {

using Headers = std::vector<std::pair<std::string, std::string>>;

// A GET or a HEAD. Other methods and requests with a body are refused.
struct Request {
  std::string path;
  std::string query;  // After the "?", still encoded.
  Headers headers;    // Names are in lower case.
};

struct Response {
  unsigned status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
  Headers headers;
};

// Runs on the listener's only thread, so it must not wait.
using Handler = std::function<Response(const Request&)>;

struct Limits {
  std::uint32_t header_bytes = 16 * 1024;
  // One more closes the connection that has waited longest, so idle ones cannot lock others out.
  std::size_t connections = 64;
  Duration time = 30 * kSecond;  // To wait for a request, read it and write its response.
};

class Listener {
 public:
  // `address` is "IP:PORT" or "[IP]:PORT". Without an IP it is all of IPv4; port 0 is any free one.
  static Result<Listener> open(const std::string& address, Limits limits = {});

  [[nodiscard]] std::string address() const;
  // Serves until SIGINT or SIGTERM.
  void run(Handler handler);

 private:
  struct State;
  explicit Listener(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace gputally::listener
