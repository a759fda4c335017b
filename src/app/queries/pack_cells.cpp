#include "app/queries/pack_cells.h"

#include <fmt/core.h>

#include <cmath>
#include <initializer_list>

#include "base/core/gpu_catalogue.h"
#include "base/core/text.h"
#include "optimise/packing/packing.h"

namespace gputally::queries::pack_cells {
namespace {

using tables::Row;

std::string quoted(const Row& row, Column column) {
  constexpr std::size_t kShown = 60;
  return "\"" + printable(row.text(column).substr(0, kShown)) + "\"";
}

// Rounds up, except for the error of writing a decimal in binary.
Amount scaled(const Row& row, Column column, double value, double most) {
  if (value < 0) {
    return row.refuse(column, quoted(row, column) + " is negative", "Write 0 or more.");
  }
  if (value > most) {
    return row.refuse(column, quoted(row, column) + " is too large to be meant",
                      "Check the number and its unit.");
  }
  return static_cast<std::int64_t>(std::ceil(value * (1 - 1e-15)));
}

// The one of several columns for the same amount that this row fills.
Result<std::optional<Column>> filled(const Row& row, std::initializer_list<Column> columns) {
  std::optional<Column> found;
  for (const Column column : columns) {
    if (row.text(column).empty()) continue;
    if (found) return row.refuse(column, "another column gives the same amount", "Keep one.");
    found = column;
  }
  return found;
}

// Sizes in MiB are whole, so that "24,576" can be read in only one way.
Amount bytes_in(const Row& row, Column column, std::string_view default_unit, double most) {
  const auto unit_of = [&](const tables::Quantity& read) {
    return read.unit.empty() ? default_unit : read.unit;
  };
  tables::Quantity read = TRY(row.whole_quantity(column));
  const std::optional<double> factor = read.value == 0 ? kGiB : bytes_per(unit_of(read));
  if (!factor) {
    return row.refuse(column, quoted(row, column) + " has no unit of memory",
                      "Write one such as 10GB or 512Mi, or put it in the header: memory (GB).");
  }
  if (*factor > kMiB) read = TRY(row.quantity(column));
  return scaled(row, column, read.value * *factor, most);
}

}  // namespace

tables::Layout layout(std::vector<std::string> name_titles, bool needs_gpus) {
  return {.columns = {
              {std::move(name_titles), true},
              {{"gpus", "gpu", "num_gpu", "num_gpus", "gpu_count", "cards"}, needs_gpus},
              {{"model", "models", "gpu_model", "gpu_spec"}},
              {{"replicas", "count"}},
              {{"cpu", "cpus", "cores"}},
              {{"cpu_milli"}},
              {{"memory"}},
              {{"memory_mib", "memory_mb"}},
              {{"memory_gib", "memory_gb"}},
              {{"gpu_memory", "gpu_mem", "vram"}},
              {{"gpu_memory_mib", "gpu_memory_mb"}},
              {{"gpu_memory_gib", "gpu_memory_gb", "vram_gb"}},
              {{"gpu_milli"}},
              {{"mig_profile", "mig", "profile"}},
          }};
}

std::optional<double> bytes_per(std::string_view unit) {
  const std::string letters = lower_case(unit);
  if (letters == "b" || letters == "bytes") return 1;
  double bytes = 1;
  for (const char prefix : std::string_view("kmgt")) {
    bytes *= 1024;
    for (const char* ending : {"", "i", "b", "ib"}) {
      if (letters == prefix + std::string(ending)) return bytes;
    }
  }
  return std::nullopt;
}

Amount whole_number(const Row& row, Column column, std::int64_t most) {
  if (row.text(column).empty()) return std::nullopt;
  // Where a thousand cannot be meant, "1.000" is 1.
  const tables::Quantity read =
      TRY(column == gpus ? row.quantity(column) : row.whole_quantity(column));
  const bool has_suffix = !read.unit.empty() && row.text(column).ends_with(read.unit);
  if (has_suffix || read.value != std::floor(read.value)) {
    return row.refuse(column, quoted(row, column) + " is not a whole number",
                      "Write a whole number alone.");
  }
  return scaled(row, column, read.value, static_cast<double>(most));
}

Amount card_units(const Row& row) {
  if (row.text(gpus).empty()) return std::nullopt;
  const tables::Quantity read = TRY(row.quantity(gpus));
  const std::string unit = lower_case(read.unit);
  const bool in_cards = unit.empty() || unit.starts_with("gpu") || unit.starts_with("card");
  if (!in_cards && unit != "%") {
    return row.refuse(gpus, quoted(row, gpus) + " is not a number of cards",
                      "Write one such as 2 or 0.25. Memory goes in a column gpu_memory.");
  }
  const double units = read.value * packing::kCardUnits / (in_cards ? 1 : 100);
  return scaled(row, gpus, units, packing::kMaxCards * packing::kCardUnits);
}

Amount milli_cpus(const Row& row) {
  const std::optional<Column> column = TRY(filled(row, {cpu, cpu_milli}));
  if (!column) return std::nullopt;
  const tables::Quantity whole = TRY(row.whole_quantity(*column));
  const std::string unit = lower_case(whole.unit);
  if (unit == "m" || unit.starts_with("milli") || (unit.empty() && column == cpu_milli)) {
    return scaled(row, *column, whole.value, packing::kMaxAmount);
  }
  if (!unit.empty() && !unit.starts_with("core")) {
    return row.refuse(*column, quoted(row, *column) + " is not an amount of CPU",
                      "Write cores, such as 4 or 0.5, or thousandths, such as 500m.");
  }
  return scaled(row, *column, TRY(row.quantity(*column)).value * 1000, packing::kMaxAmount);
}

Amount memory_bytes(const Row& row) {
  const std::optional<Column> column = TRY(filled(row, {memory, memory_mib, memory_gib}));
  if (!column) return std::nullopt;
  const std::string_view unit = column == memory_mib ? "Mi" : column == memory_gib ? "Gi" : "";
  return bytes_in(row, *column, unit, packing::kMaxAmount * kMiB);
}

Amount gpu_bytes(const Row& row, bool& unit_assumed) {
  const auto column = TRY(filled(row, {gpu_memory, gpu_memory_mib, gpu_memory_gib}));
  if (!column) return std::nullopt;
  if (column == gpu_memory && TRY(row.whole_quantity(*column)).unit.empty()) unit_assumed = true;
  return bytes_in(row, *column, column == gpu_memory_mib ? "Mi" : "Gi", packing::kMaxCardBytes);
}

}  // namespace gputally::queries::pack_cells
