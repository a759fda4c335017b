#pragma once

#include "account/records/usage.h"

namespace gputally::ledger {

// What to keep of an hour that was collected before. Where the two speak of the same node at the
// same time, the one made from more samples wins, so late samples correct an hour and a source that
// has dropped some cannot spoil it. What only one of them knows is kept, whichever it is.
// The result is in the order of put_in_order.
records::Period merge_hours(records::Period stored, records::Period fresh);

}  // namespace gputally::ledger
