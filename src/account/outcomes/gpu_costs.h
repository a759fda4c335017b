#pragma once

#include "account/billing/line_router.h"
#include "account/outcomes/infrastructure.h"

namespace gputally::outcomes {

// Prices a stream of periods as the bill does, and files each cost under its workload.
class GpuCosts {
 public:
  // `into` must outlive this.
  GpuCosts(billing::Assessment assessment, billing::Tariff tariff, Infrastructure& into);

  [[nodiscard]] const records::UsageRequest& usage_request() const;
  Result<void> add(const records::Period& period);
  // Sets Infrastructure::bill, unless no period came.
  void finish();

 private:
  struct Route {
    const billing::Quote* quote = nullptr;  // Null for a line that is left out.
    billing::Charge* charge = nullptr;
    Workload* workload = nullptr;  // Either this,
    Cost* platform = nullptr;      // or this.
    Intervals* whole_node = nullptr;
  };

  Route route_for(const records::Line& line, const billing::Terms& terms);
  Result<void> add(const records::Record& record, const Route& route);

  Infrastructure* into_;
  billing::Assessor assessor_;
  billing::LineRouter<Route> router_;
  billing::Tally total_;
  Fine sum_ = 0;  // Only to catch an overflow before any part of it does.
  bool any_period_ = false;
};

}  // namespace gputally::outcomes
