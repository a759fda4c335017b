#pragma once

#include <functional>
#include <utility>

#include "app/queries/usage_source.h"

namespace gputally::queries {

// Shows a second reader every period that is read from a source, so that one read serves both.
class Overheard : public UsageSource {
 public:
  // For a second reader that needs more than the first asks for.
  using Widen = std::function<void(records::UsageRequest&)>;

  Overheard(const UsageSource& source, records::PeriodSink second, Widen widen = {})
      : UsageSource(source.facts()),
        source_(&source),
        second_(std::move(second)),
        widen_(std::move(widen)) {}

  [[nodiscard]] bool has_series() const override { return source_->has_series(); }

  [[nodiscard]] Result<void> read(const records::UsageRequest& request,
                                  const records::PeriodSink& sink,
                                  const Listeners& listeners) const override {
    records::UsageRequest for_both = request;
    if (widen_) widen_(for_both);
    const auto pass_on = [&](const records::Period& period) -> Result<void> {
      TRY(sink(period));
      return second_(period);
    };
    return source_->read(for_both, pass_on, listeners);
  }

 private:
  const UsageSource* source_;
  records::PeriodSink second_;
  Widen widen_;
};

}  // namespace gputally::queries
