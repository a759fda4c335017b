#pragma once

#include <string>

#include "io/sql/database.h"

// Copies of a ledger as it is at one moment. Each appears whole or not at all, and replaces
// nothing. A new file is as private as the file that it was made from, and else only its owner's.
namespace gputally::ledger {

// Writes a compact copy to a new file.
Result<void> back_up(sql::Database& database, const std::string& path);

// Copies every row into a new file, or the empty database at a postgresql:// URL. The copy has the
// present version of the format, whichever the first has.
Result<void> copy(sql::Database& from, const std::string& to);

}  // namespace gputally::ledger
