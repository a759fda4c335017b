#pragma once

#include <cstdint>
#include <string>

#include "io/sql/database.h"

namespace gputally::ledger {

enum class Access : std::uint8_t {
  existing,  // The ledger must be there. It keeps its version, so it may lack the newer tables.
  change,    // It must be there, and is about to be written.
  collect,   // It is created on first use.
};

// The version of the format that this program writes.
std::int64_t format_version();

// Opens a ledger of this or any earlier version, in a file or at a postgresql:// URL, and migrates
// it if it is to be written. A newer one, or a database that is no ledger, is refused without a
// byte of it being changed.
Result<sql::Database> open_ledger(const std::string& path, Access access);

// The version of an open ledger. Whoever reads a table that version 1 lacks asks this first.
Result<std::int64_t> stored_version(sql::Database& database);

// Refuses what is neither a path nor such a URL.
Result<void> check_location(const std::string& path);

// Comes before the first transaction of a database that is to be a ledger.
Result<void> prepare_empty(sql::Database& database);
// These two are for a writing transaction.
Result<void> migrate_to(sql::Database& database, std::int64_t version);
Result<void> release_free_pages(sql::Database& database);

// For contents that cannot be what was written.
std::unexpected<Error> damaged(const sql::Database& database, std::string_view what);

}  // namespace gputally::ledger
