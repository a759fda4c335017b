#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/tables/table.h"

// The fields of `nvidia-smi --query-gpu` that a bill uses.
namespace gputally::smi_log {

// In the order of the layout's columns. nvidia-smi has no host field, but people add one.
enum Field : std::uint8_t {
  kTimestamp,
  kHost,
  kUuid,
  kBus,
  kIndex,
  kSerial,
  kName,
  kBusy,
  kBandwidth,
  kUsed,
  kFree,
  kReserved,
  kTotal,
  kPower,
  kAveragePower,
  kInstantPower,
  kPid,
};

// `columns` names the fields of a log that has no header.
tables::Layout layout(std::vector<std::string> columns);

// A field, and dcgm-exporter's series for the same thing in the same unit.
struct Measure {
  Field field;
  std::string_view metric;
  std::string_view unit;
};

inline constexpr std::array<Measure, 7> kMeasures = {{
    {kBusy, "DCGM_FI_DEV_GPU_UTIL", "%"},
    {kBandwidth, "DCGM_FI_DEV_MEM_COPY_UTIL", "%"},
    {kUsed, "DCGM_FI_DEV_FB_USED", "MiB"},
    {kFree, "DCGM_FI_DEV_FB_FREE", "MiB"},
    {kReserved, "DCGM_FI_DEV_FB_RESERVED", "MiB"},
    {kTotal, "DCGM_FI_DEV_FB_TOTAL", "MiB"},
    {kPower, "DCGM_FI_DEV_POWER_USAGE", "W"},
}};

// For each of kMeasures: absent where the log has no such column, and NaN where it is unknown.
using Values = std::array<std::optional<double>, kMeasures.size()>;

// Refuses a row that cannot be billed.
Result<Values> read_values(const tables::Row& row);

// The field in which the file stops, if its value may have gone on.
std::optional<Field> doubtful_end(const tables::Row& row);

// Empty where nvidia-smi wrote a reason in place of a value, such as [N/A].
std::string_view known_text(const tables::Row& row, Field field);

inline constexpr const char* kLogCommand =
    "nvidia-smi --query-gpu=timestamp,uuid,index,name,utilization.gpu,utilization.memory,"
    "memory.used,memory.total,power.draw --format=csv --loop=10";

}  // namespace gputally::smi_log
