#pragma once

#include <cstdint>

#include "base/core/error.h"
#include "io/http/client.h"
#include "io/http/curl_library.h"

namespace gputally::http {

// The outcome of sending a request once.
struct Attempt {
  enum class Fault : std::uint8_t { none, unreachable, dropped, lasting };

  Result<Response> response;
  Fault fault = Fault::none;
};

// A libcurl handle and the connections that it keeps alive, for one thread at a time. Private to
// this folder.
class Connection {
 public:
  explicit Connection(const CurlLibrary& curl) : curl_(curl), handle_(curl.easy_init()) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { curl_.easy_cleanup(handle_); }

  Attempt attempt(const ClientOptions& options, const Request& request, const Receiver& receiver);

 private:
  void configure(const ClientOptions& options, const Request& request);
  void configure_tls(const ClientOptions& options);

  template <class Value>
  void set(CURLoption option, Value value) {
    curl_.easy_setopt(handle_, option, value);
  }

  const CurlLibrary& curl_;
  CURL* handle_;
};

}  // namespace gputally::http
