#include "io/nvml/library.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "base/core/calendar.h"
#include "base/core/text.h"

namespace gputally::nvml {
namespace {

constexpr unsigned kMostEntries = 65'536;
constexpr Duration kHintWindow = 10 * kSecond;

bool is_absent(abi::Code code) {
  return code == abi::kNotSupported || code == abi::kFunctionNotFound;
}

// Processes start while we ask, so a list that was too small is retried with room to spare.
template <class Entry, class Ask>
abi::Code fill(std::vector<Entry>& entries, Ask ask) {
  for (unsigned room = 128; room <= kMostEntries;) {
    entries.assign(room, {});
    unsigned count = room;
    const abi::Code code = ask(entries.data(), &count);
    entries.resize(code == abi::kSuccess ? std::min(count, room) : 0);
    if (code != abi::kInsufficientSize) return code;
    room = 2 * std::clamp(count, room, kMostEntries);
  }
  return abi::kInsufficientSize;
}

template <class Entry>
abi::Code list_processes(Library nvml, const std::string& function, abi::Device device,
                         Unit& unit) {
  std::vector<Entry> entries;
  const abi::Code code = fill(
      entries, [&](Entry* first, unsigned* count) { return nvml(function, device, count, first); });
  for (const Entry& entry : entries) {
    Process process{.pid = entry.pid};
    if (entry.memory != abi::kNotAvailable) process.memory = entry.memory;
    add_once(unit.processes, process);
  }
  return code;
}

// An instance is named like "NVIDIA H100 80GB HBM3 MIG 1c.3g.40gb", where 1c is its own part.
std::string profile_of(std::string_view name) {
  const std::size_t mark = name.find("MIG ");
  if (mark == std::string_view::npos) return {};
  const std::string_view profile = name.substr(mark + 4);
  return std::string(profile.find("c.") == 1 ? profile.substr(3) : profile);
}

}  // namespace

Fault fault_of(const std::string& function, abi::Code code, std::optional<std::uint32_t> card) {
  const auto fault = [&](const char* kind, std::string_view cause) {
    return Fault{kind, fmt::format("{}: {} (code {})", function, cause, code), card};
  };
  switch (code) {
    case abi::kDriverNotLoaded:
      return fault("no_driver", "NVIDIA's kernel module is not loaded");
    case abi::kFunctionNotFound:
      return fault("old_driver", "the driver is too old to have this");
    case abi::kNotSupported:
      return fault("not_supported", "the card does not offer this");
    case abi::kNoPermission:
    case abi::kBlockedBySystem:
      return fault("no_permission", "this process may not use the card");
    case abi::kGpuIsLost:
    case abi::kResetRequired:
      return fault("card_lost", "the card is lost or needs a reset");
    case abi::kLibraryMismatch:
      return fault("driver_error", "the library and the kernel module differ in version");
    default:
      return fault("driver_error", "the driver failed");
  }
}

bool CardReader::accept(const std::string& function, abi::Code code) {
  if (code != abi::kSuccess && !fault_) fault_ = fault_of(function, code, card_.index);
  return code == abi::kSuccess;
}

template <class... Arguments>
bool CardReader::need(const std::string& function, Arguments... arguments) {
  return accept(function, nvml_(function, arguments...));
}

// For what some cards and drivers lack, which is no fault.
template <class... Arguments>
bool CardReader::offer(const std::string& function, Arguments... arguments) {
  const abi::Code code = nvml_(function, arguments...);
  return !is_absent(code) && accept(function, code);
}

std::string CardReader::text(const std::string& function, abi::Device device) {
  std::array<char, abi::kTextBytes + 1> buffer{};
  return need(function, device, buffer.data(), abi::kTextBytes) ? printable(buffer.data()) : "";
}

Memory CardReader::memory(abi::Device device) {
  abi::MemoryV2 v2{};
  const abi::Code code = nvml_("nvmlDeviceGetMemoryInfo_v2", device, &v2);
  if (code == abi::kSuccess) return {v2.total, v2.reserved, v2.used, v2.free};
  // Only a privileged process is told the memory of a partitioned card, and no metric needs it.
  if (card_.mig && device == device_) return {};
  if (!is_absent(code) && code != abi::kStructMismatch) {
    accept("nvmlDeviceGetMemoryInfo_v2", code);
    return {};
  }
  abi::MemoryV1 v1{};
  if (!offer("nvmlDeviceGetMemoryInfo", device, &v1)) return {};
  return {.total = v1.total, .used = v1.used, .free = v1.free};
}

bool CardReader::add_processes(abi::Device device, Unit& unit) {
  bool complete = true;
  for (const std::string_view kind : {"Compute", "Graphics", "MPSCompute"}) {
    const std::string function = fmt::format("nvmlDeviceGet{}RunningProcesses", kind);
    abi::Code code = list_processes<abi::ProcessV2>(nvml_, function + "_v3", device, unit);
    if (code == abi::kFunctionNotFound) {
      code = list_processes<abi::ProcessV2>(nvml_, function + "_v2", device, unit);
    }
    if (code == abi::kFunctionNotFound) {
      code = list_processes<abi::ProcessV1>(nvml_, function, device, unit);
    }
    if (kind != "Compute" && is_absent(code)) continue;
    if (!accept(function, code)) complete = false;
  }
  return complete;
}

void CardReader::add_compute_hints(Unit& unit) {
  const auto since = static_cast<std::uint64_t>(unix_ms(current_time() - kHintWindow)) * 1000;
  std::vector<abi::ProcessSample> samples;
  fill(samples, [&](abi::ProcessSample* first, unsigned* count) {
    return nvml_("nvmlDeviceGetProcessUtilization", device_, first, count, since);
  });
  for (const abi::ProcessSample& sample : samples) {
    const auto process = std::ranges::find(unit.processes, sample.pid, &Process::pid);
    if (process != unit.processes.end()) process->compute = ratio_of_percent(sample.sm);
  }
}

void CardReader::read_whole_card() {
  Unit& unit = card_.units.emplace_back(Unit{.memory = card_.memory});
  if (abi::Utilization rates{}; offer("nvmlDeviceGetUtilizationRates", device_, &rates)) {
    unit.activity.busy = ratio_of_percent(rates.gpu);
    unit.activity.bandwidth = ratio_of_percent(rates.memory);
  }
  unit.all_processes = add_processes(device_, unit);
  if (!unit.processes.empty()) add_compute_hints(unit);
}

void CardReader::read_instances() {
  unsigned slots = 0;
  if (!need("nvmlDeviceGetMaxMigDeviceCount", device_, &slots)) return;
  for (unsigned slot = 0; slot < slots; ++slot) {
    abi::Device device = nullptr;
    const abi::Code code = nvml_("nvmlDeviceGetMigDeviceHandleByIndex", device_, slot, &device);
    if (code == abi::kNotFound || !accept("nvmlDeviceGetMigDeviceHandleByIndex", code)) continue;
    unsigned instance = 0;
    if (!need("nvmlDeviceGetGpuInstanceId", device, &instance)) continue;

    // Each compute instance has a handle of its own, but they share their instance's memory.
    auto unit = std::ranges::find(card_.units, std::optional(instance), &Unit::instance);
    if (unit == card_.units.end()) {
      unit = card_.units.insert(unit, {.instance = instance,
                                       .profile = profile_of(text("nvmlDeviceGetName", device)),
                                       .memory = memory(device),
                                       .all_processes = true});
    }
    if (std::string uuid = text("nvmlDeviceGetUUID", device); !uuid.empty()) {
      unit->mig_uuids.push_back(std::move(uuid));
    }
    if (!add_processes(device, *unit)) unit->all_processes = false;
  }
}

// Samples are never freed: the process that reads the driver ends with the reading.
abi::Sample CardReader::sample(const Unit& unit) {
  abi::Sample sample = nullptr;
  if (nvml_("nvmlGpmSampleAlloc", &sample) != abi::kSuccess) return nullptr;
  const abi::Code code = unit.instance
                             ? nvml_("nvmlGpmMigSampleGet", device_, *unit.instance, sample)
                             : nvml_("nvmlGpmSampleGet", device_, sample);
  return code == abi::kSuccess ? sample : nullptr;
}

void CardReader::add_activity(const Counters& counters) {
  Unit& unit = card_.units[counters.unit];
  const auto query = std::make_unique<abi::GpmQuery>();
  query->first = counters.first;
  query->second = sample(unit);
  for (const unsigned id : {abi::kGpmAnyEngine, abi::kGpmSm, abi::kGpmTensor, abi::kGpmBandwidth}) {
    query->metrics[query->count++].id = id;
  }
  if (query->second == nullptr || nvml_("nvmlGpmMetricsGet", query.get()) != abi::kSuccess) return;

  const auto value = [&](std::size_t place) {
    const abi::GpmMetric& metric = query->metrics[place];
    return metric.code == abi::kSuccess ? ratio_of_percent(metric.value) : std::nullopt;
  };
  if (!unit.activity.busy) unit.activity.busy = value(0);
  unit.activity.sm = value(1);
  unit.activity.tensor = value(2);
  if (value(3)) unit.activity.bandwidth = value(3);
}

void CardReader::start() {
  if (!need("nvmlDeviceGetHandleByIndex_v2", card_.index, &device_)) return;
  card_.uuid = text("nvmlDeviceGetUUID", device_);
  card_.model = text("nvmlDeviceGetName", device_);
  unsigned mode = 0;
  unsigned pending_mode = 0;
  card_.mig = offer("nvmlDeviceGetMigMode", device_, &mode, &pending_mode) && mode == 1;
  // Without these three we could not say which series the rest belongs to.
  if (fault_) {
    card_.uuid.clear();
    return;
  }

  card_.memory = memory(device_);
  card_.mig ? read_instances() : read_whole_card();
  if (unsigned minor = 0; offer("nvmlDeviceGetMinorNumber", device_, &minor)) card_.minor = minor;
  if (unsigned milliwatts = 0; offer("nvmlDeviceGetPowerUsage", device_, &milliwatts)) {
    card_.watts = milliwatts / 1000.0;
  }
  std::uint64_t millijoules = 0;
  if (offer("nvmlDeviceGetTotalEnergyConsumption", device_, &millijoules)) {
    card_.joules = static_cast<double>(millijoules) / 1000;
  }

  abi::GpmSupport gpm{};
  if (nvml_("nvmlGpmQueryDeviceSupport", device_, &gpm) != abi::kSuccess) return;
  for (std::size_t unit = 0; gpm.supported != 0 && unit < card_.units.size(); ++unit) {
    if (const abi::Sample first = sample(card_.units[unit])) counters_.push_back({unit, first});
  }
}

void CardReader::finish(Reading& reading) {
  for (const Counters& counters : counters_)
    add_activity(counters);
  if (!card_.uuid.empty()) reading.cards.push_back(std::move(card_));
  if (fault_) reading.faults.push_back(*fault_);
}

}  // namespace gputally::nvml
