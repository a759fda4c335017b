#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "account/billing/teams.h"
#include "optimise/waste/analyst.h"
#include "optimise/waste/workload_log.h"

namespace gputally::waste {

// One line at the end of the window.
struct Place {
  records::LineRef line;
  const billing::Quote* quote = nullptr;
  const WorkloadLog* holder = nullptr;  // Null on the platform's lines and for a trespasser.
  bool whole_card = false;
};

struct PoolLog {
  MinuteSeries occupied;  // Cards that are held or in use.
  MinuteSeries unknown;   // Cards that did not report.
  Spend free;
  double idle_watt_minutes = 0;
  double idle_minutes = 0;
  std::vector<Place> at_end;
};

// All that is remembered of the window.
struct Observations {
  std::map<Workload, WorkloadLog> workloads;
  std::map<PoolName, PoolLog> pools;
  struct Charge {
    Spend spend;
    std::string team;
    std::set<std::string> nodes;
  };
  std::map<Workload, Charge> trespass;
  std::map<Workload, Charge> unowned;           // By namespace.
  std::map<std::string, double> waiting_hours;  // GPU-hours that waited unscheduled, by cluster.
};

class Observer {
 public:
  Observer(const Request& request, const billing::Tariff& tariff)
      : request_(request), tariff_(tariff), quotes_(tariff), teams_(tariff) {}

  void add(const records::Period& period);
  // The result points into this.
  const Observations& finish();

 private:
  struct Recent {
    Interval interval;
    Place place;
  };
  struct ClusterState {
    std::deque<std::vector<Recent>> recent;  // Its last two periods.
    Instant covered_until = kDistantPast;
    std::map<std::string, const WorkloadLog*> last_holder;  // By card.
  };

  WorkloadLog* enter_charge(const records::Record& record, const billing::Quote& quote);
  void note_pools(const records::Period& period);

  const Request& request_;
  const billing::Tariff& tariff_;
  billing::Quotes quotes_;
  billing::Teams teams_;
  std::map<std::string, ClusterState> clusters_;
  Observations seen_;
};

}  // namespace gputally::waste
