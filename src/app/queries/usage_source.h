#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "account/records/usage.h"
#include "io/prometheus/series.h"

namespace gputally::queries {

class Masking;

// What is known of a source before any window is read.
struct SourceFacts {
  std::string description;  // For messages and footers, so without credentials.
  // The window when none is given. Its end is also where --last counts back from.
  Interval default_window;
  bool bounded = false;   // The default window is all that the source holds.
  bool snapshot = false;  // The default window is the only one.
  bool simulated = false;
  bool empty = false;  // It is known to hold nothing at any time.
  // Of a server: the same for every run that asks the same of it, so that collecting can resume.
  std::string identity;
  std::string when_empty;             // What to try if it has nothing in a window.
  bool smi_logs = false;              // It is nvidia-smi's logs and nothing else.
  std::vector<std::string> warnings;  // What had to be assumed in reading it.
  std::shared_ptr<Masking> masking;   // Set where its names come masked.
};

// Hears what happens during a read. Any of these may be empty.
struct Listeners {
  std::function<Result<void>(Instant done)> progress;
  // Every series that attribution takes, perhaps many times, and from any thread.
  std::function<void(const prometheus::SeriesName&)> series;
  std::function<void(const std::string&)> notice;
};

// Files, a server or a ledger: anything that gives usage.
class UsageSource {
 public:
  explicit UsageSource(SourceFacts facts) : facts_(std::move(facts)) {}
  UsageSource(const UsageSource&) = delete;
  UsageSource& operator=(const UsageSource&) = delete;
  virtual ~UsageSource() = default;

  [[nodiscard]] const SourceFacts& facts() const { return facts_; }
  // Whether Listeners::series will be called.
  [[nodiscard]] virtual bool has_series() const = 0;
  // False only if a read of `range`, of up to 30 days, is sure to give nothing.
  [[nodiscard]] virtual Result<bool> may_have(Interval /*range*/) const { return true; }
  [[nodiscard]] virtual Result<void> read(const records::UsageRequest& request,
                                          const records::PeriodSink& sink,
                                          const Listeners& listeners) const = 0;

 private:
  SourceFacts facts_;
};

}  // namespace gputally::queries
