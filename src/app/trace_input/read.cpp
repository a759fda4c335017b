#include "app/trace_input/read.h"

#include "account/ledger/schema.h"
#include "account/ledger/trace_store.h"
#include "account/traces/assemble.h"
#include "account/traces/masking.h"
#include "app/trace_input/files.h"

namespace gputally::trace_input {

Result<traces::Activity> read_activity(const Inputs& inputs, const Calendar& calendar) {
  traces::Recording recording;
  // The ledger comes first, so that a table can correct it.
  if (!inputs.ledger.empty()) {
    sql::Database database = TRY(ledger::open_ledger(inputs.ledger, ledger::Access::existing));
    TRY(ledger::load_traces(database, inputs.window, recording));
  }
  TRY(record_files(inputs.files, inputs.outcome_files, calendar, recording));
  if (inputs.mask) traces::mask_names(recording, *inputs.mask);
  return traces::assemble(std::move(recording), inputs.window);
}

Result<Collected> collect(const Inputs& inputs, const Calendar& calendar) {
  traces::Recording recording;
  TRY(record_files(inputs.files, inputs.outcome_files, calendar, recording));
  if (inputs.mask) traces::mask_names(recording, *inputs.mask);
  sql::Database database = TRY(ledger::open_ledger(inputs.ledger, ledger::Access::collect));
  return Collected{TRY(ledger::store_traces(database, recording)), recording.notices.warnings()};
}

}  // namespace gputally::trace_input
