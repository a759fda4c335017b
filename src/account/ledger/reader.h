#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "account/ledger/dictionary.h"
#include "account/ledger/hour_codec.h"
#include "account/records/usage.h"
#include "io/sql/database.h"

namespace gputally::ledger {

// Turns stored hours back into periods. It is good for one transaction.
class HourReader {
 public:
  HourReader(sql::Database& database, records::Detail detail,
             records::Minutes minutes = records::Minutes::all)
      : database_(database), detail_(detail), minutes_(minutes), dictionary_(database) {}

  // The result lasts until the next call.
  Result<const records::Period*> read(Instant start, std::string_view cluster,
                                      std::string_view usage);
  // Those of the hour last read.
  [[nodiscard]] const HourIds& ids() const { return ids_; }

 private:
  // Each cluster keeps its last hour, whose lines the next mostly repeats.
  struct LastHour {
    records::Period period;
    std::vector<Id> line_ids;
  };

  Result<void> add_lines(records::Period& hour, std::span<const Id> earlier_ids);
  Result<void> add_minutes(records::Period& hour);

  sql::Database& database_;
  records::Detail detail_;
  records::Minutes minutes_;
  DictionaryReader dictionary_;
  std::map<std::string, LastHour> hours_;
  HourIds ids_;
  std::vector<records::LineRef> earlier_lines_;
  std::size_t hours_read_ = 0;
};

struct Cluster {
  std::string name;
  bool simulated = false;
  Intervals hours;  // Those that have been collected.
};

// The ledger's clusters, by name, with their hours within `window`.
Result<std::vector<Cluster>> list_clusters(sql::Database& database, Interval window);

// Gives the stored hours of one cluster, or of all where `cluster` is empty, as they are at one
// moment. A window or boundary that falls inside an hour is refused.
Result<void> read_usage(sql::Database& database, const records::UsageRequest& request,
                        std::string_view cluster, const records::PeriodSink& sink);

// Refuses, naming it as `what`, a time that is not a whole hour of UTC.
Result<void> require_whole_hour(Instant time, std::string_view what);

}  // namespace gputally::ledger
