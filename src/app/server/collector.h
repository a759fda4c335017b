#pragma once

#include <stop_token>

#include "app/server/metrics.h"
#include "app/server/watch.h"

namespace gputally::server {

// Backfills the ledger from the options' Prometheus, and then follows it. An outage of either is
// logged and outlasted.
void keep_collecting(const Options& options, Watch& watch, Counters& counters,
                     const std::stop_token& stop);

}  // namespace gputally::server
