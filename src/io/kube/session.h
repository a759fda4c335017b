#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "io/http/client.h"
#include "io/kube/config.h"
#include "io/kube/exec_plugin.h"

namespace gputally::kube {

// Sends requests to one API server with credentials that are fresh. Private to this folder.
class Session {
 public:
  explicit Session(Config config);

  // The request's URL is only a path and query. Any status is a Response.
  Result<http::Response> stream(http::Request request, const http::Receiver& receiver);

  [[nodiscard]] const Config& config() const { return config_; }
  // For messages.
  [[nodiscard]] std::string shown_server() const;

 private:
  Result<Credentials> credentials();
  // With `renew`, a plug-in's credentials are not used again.
  Result<http::Client> client(bool renew);
  Result<http::Response> attempt(const http::Request& request, const http::Receiver& receiver,
                                 bool renew);

  const Config config_;
  std::string base_url_;
  http::ClientOptions options_;
  bool sends_credentials_ = true;

  std::mutex mutex_;
  std::optional<Credentials> from_plugin_;
  std::optional<http::Client> client_;
};

}  // namespace gputally::kube
