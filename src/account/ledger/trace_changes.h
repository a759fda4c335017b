#pragma once

#include "account/ledger/writer.h"

namespace gputally::ledger {

struct TraceChanges {
  Changes traces;
  Changes verdicts;  // And rows of batch work.
};

}  // namespace gputally::ledger
