#pragma once

#include "app/terminal/flags.h"

namespace gputally::cli {

// Adds `close` to the `ledger` command.
void add_close(Command ledger);

}  // namespace gputally::cli
