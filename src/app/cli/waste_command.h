#pragma once

#include <string>

#include "app/cli/usage_flags.h"
#include "optimise/waste/analyst.h"

namespace gputally::cli {

waste::Request waste_request(const Usage& usage, const waste::Settings& settings = {});

// What counts as a finding.
struct FindingFlags {
  std::string idle_after;
  std::string idle_below;
  std::string headroom;
  std::string lora_overhead;
  std::string time_limit;

  void declare(Command& command);
  [[nodiscard]] Result<waste::Settings> settings() const;
};

struct WasteOptions {
  waste::Settings settings;
  std::string patch_folder;  // Empty for no patches.
  bool fail_on_findings = false;
};

// For `waste` and `demo --waste`.
Result<Exit> print_waste(const Usage& usage, const OutputFlags& output,
                         const WasteOptions& options = {});

}  // namespace gputally::cli
