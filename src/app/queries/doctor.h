#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "account/billing/tariff.h"
#include "app/queries/usage_source.h"
#include "app/queries/view.h"

namespace gputally::queries {

struct Finding {
  enum class Status : std::uint8_t {
    problem,  // The bill is wrong or incomplete.
    improve,  // It is right, and could be more exact or say more.
    ok,
  };

  std::string check;  // A stable name, for programs.
  Status status = Status::ok;
  std::string found;
  std::string effect;  // On the bill; empty where all is well, as is
  std::string fix;     // the setting that cures it.
};

struct Diagnosis {
  billing::Scope scope;
  std::int64_t gpus = 0;
  std::vector<Finding> findings;  // The worst first.
};

// Bills the window, and says what its evidence was and what would make that better.
Result<Diagnosis> diagnose(const UsageSource& source, Interval window,
                           const billing::Tariff& tariff, Listeners listeners);

// As a table or JSON.
std::string view(const Diagnosis& diagnosis, Format format, const ViewOptions& options);

}  // namespace gputally::queries
