#pragma once

#include <memory>
#include <string>
#include <vector>

#include "app/queries/usage_source.h"
#include "app/terminal/flags.h"

namespace gputally::cli {

// Where usage comes from.
struct SourceFlags {
  std::vector<std::string> files;
  std::string prometheus;
  std::string ledger;
  std::string cluster;
  std::string selector;

  std::string protocol = "auto";
  std::string bearer_token_file;
  std::string basic_auth_file;
  std::string ca_file;
  std::string cert_file;
  std::string key_file;
  std::vector<std::string> headers;
  std::string timeout;
  std::string retries;

  // Files, a server or a ledger.
  void declare(Command& command);
  // Files or a server.
  void declare_samples(Command& command);
  // Declared apart, so that the help shows them after the flags that most people need.
  void declare_connection(Command& command);

  [[nodiscard]] Result<std::unique_ptr<queries::UsageSource>> open(Instant now) const;
};

}  // namespace gputally::cli
