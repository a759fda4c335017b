#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/error.h"
#include "io/openai/address.h"
#include "io/openai/loop.h"

// HTTP/1.1 for thousands of open streams on one thread. For a few calls that may block, use
// io/http, which also has proxies, compression and retries.
namespace gputally::openai {

struct ClientOptions {
  std::vector<std::string> headers;  // For every request, each as "Name: value".
  std::string ca_file;               // In place of the system's authorities.
};

struct Request {
  std::string path;
  std::string json;  // POSTed. Without any, the request is a GET.
};

struct Head {
  int status = 0;
  std::string content_type;
  // A kept connection turned out to be closed, so the request went out again on a new one.
  bool resent = false;

  [[nodiscard]] bool ok() const { return status >= 200 && status < 300; }
};

// Called from the loop, never from `send`. Any of them may send or cancel.
struct Receiver {
  std::function<void(const Head&)> head;
  std::function<void(std::string_view bytes)> body;
  std::function<void(Result<void>)> end;  // Once, and last. An error gives only the cause.
};

class Exchange;

// A request in flight. Dropping it lets the request go on.
class Call {
 public:
  Call() = default;
  explicit Call(std::weak_ptr<Exchange> exchange) : exchange_(std::move(exchange)) {}

  // Closes the connection, which tells an engine to stop working. The receiver hears no more.
  void cancel() const;

 private:
  std::weak_ptr<Exchange> exchange_;
};

// Talks to one server. A request takes a kept connection or opens one, and so never waits.
class Client {
 public:
  // Looks the host up, which may block.
  static Result<Client> create(Loop& loop, const Address& address, const ClientOptions& options);

  [[nodiscard]] Call send(const Request& request, Receiver receiver) const;

  struct Pool;

 private:
  explicit Client(std::shared_ptr<Pool> pool) : pool_(std::move(pool)) {}

  std::shared_ptr<Pool> pool_;
};

}  // namespace gputally::openai
