#include "io/smi_log/fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/core/text.h"

namespace gputally::smi_log {
namespace {

// Drivers differ in which of the power fields they have and fill.
Field field_for(const tables::Row& row, const Measure& measure) {
  Field chosen = measure.field;
  if (chosen != kPower) return chosen;
  for (const Field other : {kAveragePower, kInstantPower}) {
    if (known_text(row, chosen).empty() && row.has(other)) chosen = other;
  }
  return chosen;
}

Result<double> read_value(const tables::Row& row, Field field, std::string_view unit) {
  if (known_text(row, field).empty()) return std::numeric_limits<double>::quiet_NaN();
  const tables::Quantity read =
      TRY(unit == "MiB" ? row.whole_quantity(field) : row.quantity(field));
  if (read.unit.empty() || equal_ignoring_case(read.unit, unit)) return read.value;
  return row.refuse(
      field, fmt::format("the unit is \"{}\", not {}", printable(read.unit.substr(0, 20)), unit),
      "Check that --columns has the order of --query-gpu, and that the line is whole.");
}

}  // namespace

tables::Layout layout(std::vector<std::string> columns) {
  return {.columns = {{{"timestamp", "time"}},
                      {{"hostname", "host", "node"}},
                      {{"uuid", "gpu_uuid"}},
                      {{"pci.bus_id", "gpu_bus_id"}},
                      {{"index"}},
                      {{"serial", "gpu_serial"}},
                      {{"name", "gpu_name"}},
                      {{"utilization.gpu"}},
                      {{"utilization.memory"}},
                      {{"memory.used"}},
                      {{"memory.free"}},
                      {{"memory.reserved"}},
                      {{"memory.total"}},
                      {{"power.draw"}},
                      {{"power.draw.average"}},
                      {{"power.draw.instant"}},
                      {{"pid"}}},
          .header = std::move(columns),
          .machine_written = true};
}

Result<Values> read_values(const tables::Row& row) {
  if (!row.has(kBusy) && !row.has(kUsed)) {
    return row.refuse(row.has(kPid) ? "this is a list of processes, and a bill needs one of cards"
                                    : "there is no column utilization.gpu or memory.used, so "
                                      "nothing shows whether a card is in use",
                      fmt::format("Log with: {}", kLogCommand));
  }
  Values values;
  for (std::size_t i = 0; i < kMeasures.size(); ++i) {
    const Field field = field_for(row, kMeasures[i]);
    if (row.has(field)) values[i] = TRY(read_value(row, field, kMeasures[i].unit));
  }
  return values;
}

// nvidia-smi ends every line. Without that end, only a unit or a bracket shows a cell to be whole.
std::optional<Field> doubtful_end(const tables::Row& row) {
  for (std::size_t field = 0; field < kPid; ++field) {
    if (!row.stops_in(field)) continue;
    const auto ends_cell = [&](std::string_view end) { return row.text(field).ends_with(end); };
    if (std::ranges::any_of(std::array{"]", "%", " W", "MiB"}, ends_cell)) break;
    return static_cast<Field>(field);
  }
  return std::nullopt;
}

std::string_view known_text(const tables::Row& row, Field field) {
  const std::string_view text = row.text(field);
  const auto is_text = [&](std::string_view reason) { return equal_ignoring_case(text, reason); };
  const bool unknown = (text.starts_with('[') && text.ends_with(']')) ||
                       std::ranges::any_of(std::array{"N/A", "Not Supported", "ERR!"}, is_text);
  return unknown ? std::string_view() : text;
}

}  // namespace gputally::smi_log
