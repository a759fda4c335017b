#pragma once

#include <cstdint>
#include <string>

#include "account/ledger/upkeep.h"
#include "app/queries/collect.h"
#include "app/queries/view.h"

// What `collect` and `ledger` print, as text or JSON.
namespace gputally::queries {

std::string view(const Collected& collected, Format format);
std::string view(const ledger::CheckResult& result, Format format);
std::string view_backup(const std::string& path, Format format);
std::string view_copy(const std::string& from, const std::string& to, Format format);
std::string view_pruning(std::int64_t hours, Instant before, ledger::Pruning pruning, Format format,
                         std::int64_t traces = 0);

}  // namespace gputally::queries
