#pragma once

#include <memory>
#include <string>

#include "account/billing/bill.h"
#include "account/billing/tariff.h"
#include "account/records/usage.h"
#include "base/core/error.h"

namespace gputally::billing {

struct ExplainRequest {
  Interval window;  // For a snapshot, the hour that its period spans.
  bool snapshot = false;
  records::Basis basis = records::Basis::memory;
  std::string name_space;
  std::string pod;  // Empty for every pod of the namespace.
};

// Collects the stretches behind one namespace's or one pod's cost from a stream of periods.
class ExplanationBuilder {
 public:
  static Result<ExplanationBuilder> create(ExplainRequest request, Tariff tariff);

  ExplanationBuilder(ExplanationBuilder&& other) noexcept;
  ExplanationBuilder& operator=(ExplanationBuilder&& other) noexcept;
  ~ExplanationBuilder();

  // What to ask of the source. add() refuses usage that straddles one of its boundaries.
  [[nodiscard]] records::UsageRequest usage_request() const;
  Result<void> add(const records::Period& period);
  // A subject that held nothing is bad input, and the error suggests some that did.
  Result<Explanation> finish();

 private:
  struct State;
  explicit ExplanationBuilder(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace gputally::billing
