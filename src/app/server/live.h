#pragma once

#include <optional>
#include <string>
#include <vector>

#include "account/chargeback/account.h"
#include "app/server/asking.h"

// How things stand at the latest moment that the ledger has.
namespace gputally::server {

// One party's place on one card.
struct Holding {
  records::LineRef line;
  std::string model;
  std::string team;  // Empty on the platform's lines.
  double share = 0;
  std::optional<Money> per_hour;
  // Of its card or MIG instance: the mean of this stretch, which is an hour at most.
  std::optional<double> busy;
  std::optional<double> used_bytes;      // Where it has that to itself.
  std::optional<double> stranded_bytes;  // Unused, and out of anyone else's reach.
};

// Those that the viewer may see, by cluster, node and card. A cluster whose data ends a day before
// another's is taken to be gone.
Result<std::vector<Holding>> holdings_now(const Asking& asking, const cli::Usage& whole,
                                          const DataEnds& ends);

// The month that `usage` names, or else this one, up to the last whole hour. Its budgets are filled
// in.
Result<chargeback::Account> month_so_far(const Asking& asking, const cli::Usage& usage);

}  // namespace gputally::server
