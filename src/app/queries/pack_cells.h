#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/tables/table.h"

// The columns that tables of pods and of nodes have in common. An empty cell gives nothing.
namespace gputally::queries::pack_cells {

// Each amount has one column whose unit is in its cells or in brackets, and others named for one.
enum Column : std::uint8_t {
  name,
  gpus,
  model,
  copies,
  cpu,
  cpu_milli,
  memory,
  memory_mib,
  memory_gib,
  gpu_memory,
  gpu_memory_mib,
  gpu_memory_gib,
  gpu_milli,
  mig_profile,
};

tables::Layout layout(std::vector<std::string> name_titles, bool needs_gpus);

using Amount = Result<std::optional<std::int64_t>>;

Amount whole_number(const tables::Row& row, Column column, std::int64_t most);
Amount card_units(const tables::Row& row);
Amount milli_cpus(const tables::Row& row);
Amount memory_bytes(const tables::Row& row);
// Sets `unit_assumed` where a bare number is taken as GB.
Amount gpu_bytes(const tables::Row& row, bool& unit_assumed);

std::optional<double> bytes_per(std::string_view unit);

}  // namespace gputally::queries::pack_cells
