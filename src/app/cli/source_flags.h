#pragma once

#include <memory>
#include <string>
#include <vector>

#include "app/queries/usage_source.h"
#include "app/terminal/flags.h"
#include "base/core/calendar.h"
#include "base/core/mask.h"

namespace gputally::cli {

// From the file if one is named, else from the environment. Never from a flag, which `ps` shows.
Result<std::string> read_secret(const std::string& path, const char* variable);

struct MaskFlags {
  bool hide = false;
  std::string key_file;

  void declare(Command& command);
  // Null without --mask or a key. A key alone only joins a masking agent's series.
  [[nodiscard]] Result<std::shared_ptr<const Mask>> key() const;
  // Masks the source's names, if that was asked for.
  [[nodiscard]] std::unique_ptr<queries::UsageSource> apply(
      std::unique_ptr<queries::UsageSource> source, std::shared_ptr<const Mask> key) const;
};

// Where usage comes from.
struct SourceFlags {
  std::vector<std::string> files;
  std::string prometheus;
  std::string ledger;
  std::string cluster;
  std::string selector;
  std::vector<std::string> columns;
  MaskFlags mask;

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

  // `calendar` is for files whose times are local.
  [[nodiscard]] Result<std::unique_ptr<queries::UsageSource>> open(Instant now,
                                                                   const Calendar& calendar) const;
};

}  // namespace gputally::cli
