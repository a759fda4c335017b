#pragma once

#include <cstdint>
#include <string>

#include "io/sql/database.h"

namespace gputally::ledger {

enum class Access : std::uint8_t {
  existing,  // The ledger must be there.
  collect,   // It is created on first use.
};

// The version of the format that this program writes.
std::int64_t format_version();

// Opens a ledger and migrates it from any earlier version. A newer one, or a file that is no
// ledger, is refused without a byte of it being changed.
Result<sql::Database> open_ledger(const std::string& path, Access access);

// For contents that cannot be what was written.
std::unexpected<Error> damaged(const sql::Database& database, std::string_view what);

}  // namespace gputally::ledger
