// A simulated libnvidia-ml.so.1. nvmlInit reads its cards from the file named in SIMULATED_NVML,
// which node.py writes. With OLD_DRIVER it has only the first version of each function.

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <map>
#include <string>
#include <type_traits>
#include <vector>

#include "io/nvml/abi.h"

using namespace gputally::nvml::abi;

namespace {

constexpr Code kUninitialised = 1;
constexpr Code kHang = -1;
constexpr Code kCrash = -2;

struct Process {
  std::string list;
  unsigned pid = 0;
  std::uint64_t memory = 0;
  unsigned sm = 0;
};

struct Gpu {
  std::string uuid, name;
  unsigned number = 0;  // A card's minor, or an instance's ID.
  std::uint64_t total = 0, reserved = 0, used = 0;
  unsigned busy = 0;
  bool counters = false, mig = false;
  std::vector<Process> processes;
  std::vector<Gpu*> instances;
  std::map<std::string, Code> failures;  // By a part of the function's name.
};

std::deque<Gpu> everything;
std::vector<Gpu*> cards;
Gpu driver;
int device_file = -1;  // Locked while NVML is open, as /dev/nvidiactl would be in use.

void load(std::istream&& in) {
  Gpu* last = &driver;
  for (std::string word; in >> word;) {
    if (word == "process") {
      Process& process = last->processes.emplace_back();
      in >> process.list >> process.pid >> process.memory >> process.sm;
    } else if (word == "fail") {
      in >> word;
      in >> last->failures[word];
    } else {
      last = &everything.emplace_back();
      in >> last->uuid >> last->number >> last->total >> last->reserved >> last->used >>
          last->busy >> last->counters >> last->mig >> std::ws;
      std::getline(in, last->name);
      (word == "card" ? cards : cards.back()->instances).push_back(last);
    }
  }
}

Code failure(const Gpu* gpu, const std::string& function) {
  if (device_file < 0) return kUninitialised;
  for (const auto& [part, code] : gpu->failures) {
    if (function.find(part) == std::string::npos) continue;
    if (code == kHang) sleep(600);
    if (code == kCrash) raise(SIGKILL);
    return code;
  }
  return kSuccess;
}

template <class Value>
Code give(const Gpu* gpu, const char* function, Value* to, const Value& value) {
  const Code code = failure(gpu, function);
  if (code == kSuccess) *to = value;
  return code;
}

Code give_text(const Gpu* gpu, const char* function, char* to, unsigned room,
               const std::string& text) {
  if (text.size() >= room) return kInsufficientSize;
  to[text.copy(to, room)] = '\0';
  return failure(gpu, function);
}

template <class Entry>
Code give_processes(const Gpu* gpu, const std::string& function, unsigned* count, Entry* to) {
  if (const Code code = failure(gpu, function)) return code;
  if (gpu->mig) return kNoPermission;
  const unsigned room = *count;
  *count = 0;
  for (const Process& process : gpu->processes) {
    if (function.find("Get" + process.list + "Running") == std::string::npos) continue;
    if (*count < room) to[*count] = {process.pid, process.memory};
    ++*count;
  }
  return *count > room ? kInsufficientSize : kSuccess;
}

}  // namespace

#define PROCESS_LIST(name, Entry)                                      \
  Code name(Gpu* gpu, unsigned* count, std::add_pointer_t<Entry> to) { \
    return give_processes(gpu, #name, count, to);                      \
  }

extern "C" {

Code nvmlInit_v2() {
  const std::string path = std::getenv("SIMULATED_NVML");
  load(std::ifstream(path));
  device_file = open((path + ".device").c_str(), O_CREAT | O_RDONLY, 0600);
  flock(device_file, LOCK_SH);
  return failure(&driver, __func__);
}

Code nvmlShutdown() {
  const Code code = failure(&driver, __func__);
  close(device_file);
  device_file = -1;
  return code;
}

Code nvmlDeviceGetCount_v2(unsigned* count) {
  return give<unsigned>(&driver, __func__, count, cards.size());
}

Code nvmlDeviceGetHandleByIndex_v2(unsigned index, Gpu** gpu) {
  return give(cards.at(index), __func__, gpu, cards.at(index));
}

Code nvmlDeviceGetUUID(Gpu* gpu, char* text, unsigned room) {
  return give_text(gpu, __func__, text, room, gpu->uuid);
}

Code nvmlDeviceGetName(Gpu* gpu, char* text, unsigned room) {
  return give_text(gpu, __func__, text, room, gpu->name);
}

Code nvmlDeviceGetMinorNumber(Gpu* gpu, unsigned* minor) {
  return give(gpu, __func__, minor, gpu->number);
}

Code nvmlDeviceGetMemoryInfo(Gpu* gpu, MemoryV1* memory) {
  const std::uint64_t taken = gpu->reserved + gpu->used;
  return give(gpu, __func__, memory, {gpu->total, gpu->total - taken, taken});
}

Code nvmlDeviceGetUtilizationRates(Gpu* gpu, Utilization* rates) {
  return gpu->mig ? kNotSupported : give(gpu, __func__, rates, {gpu->busy, 30});
}

Code nvmlDeviceGetPowerUsage(Gpu* gpu, unsigned* milliwatts) {
  return give(gpu, __func__, milliwatts, 312'500U);
}

PROCESS_LIST(nvmlDeviceGetComputeRunningProcesses, ProcessV1)
PROCESS_LIST(nvmlDeviceGetGraphicsRunningProcesses, ProcessV1)

#ifndef OLD_DRIVER

PROCESS_LIST(nvmlDeviceGetComputeRunningProcesses_v3, ProcessV2)
PROCESS_LIST(nvmlDeviceGetGraphicsRunningProcesses_v3, ProcessV2)
PROCESS_LIST(nvmlDeviceGetMPSComputeRunningProcesses_v3, ProcessV2)

Code nvmlDeviceGetMemoryInfo_v2(Gpu* gpu, MemoryV2* memory) {
  if (memory->version != (2U << 24U | 40U)) return kStructMismatch;
  if (gpu->mig) return kNoPermission;
  const std::uint64_t free = gpu->total - gpu->reserved - gpu->used;
  return give(gpu, __func__, memory, {memory->version, gpu->total, gpu->reserved, free, gpu->used});
}

Code nvmlDeviceGetTotalEnergyConsumption(Gpu* gpu, std::uint64_t* millijoules) {
  return give<std::uint64_t>(gpu, __func__, millijoules, 5'000'000'250);
}

Code nvmlDeviceGetProcessUtilization(Gpu* gpu, ProcessSample* to, unsigned* count,
                                     std::uint64_t since) {
  const unsigned room = *count;
  *count = 0;
  for (const Process& process : gpu->processes) {
    if (process.sm == 0) continue;
    if (*count < room) to[*count] = {process.pid, since + 1, process.sm};
    ++*count;
  }
  if (*count == 0) return kNotFound;
  return *count > room ? kInsufficientSize : kSuccess;
}

Code nvmlDeviceGetMigMode(Gpu* gpu, unsigned* current, unsigned* pending) {
  *pending = 0;
  return give<unsigned>(gpu, __func__, current, gpu->mig);
}

Code nvmlDeviceGetMaxMigDeviceCount(Gpu* gpu, unsigned* count) {
  return give(gpu, __func__, count, 7U);
}

// The first index is empty, as after an instance is destroyed.
Code nvmlDeviceGetMigDeviceHandleByIndex(Gpu* gpu, unsigned index, Gpu** instance) {
  if (index == 0 || index > gpu->instances.size()) return kNotFound;
  return give(gpu, __func__, instance, gpu->instances[index - 1]);
}

Code nvmlDeviceGetGpuInstanceId(Gpu* instance, unsigned* id) {
  return give(instance, __func__, id, instance->number);
}

Code nvmlGpmQueryDeviceSupport(Gpu* gpu, GpmSupport* support) {
  if (support->version != 1) return kStructMismatch;
  return give<unsigned>(gpu, __func__, &support->supported, gpu->counters);
}

Code nvmlGpmSampleAlloc(Gpu** sample) {
  *sample = &everything.emplace_back();
  return kSuccess;
}

Code nvmlGpmSampleGet(Gpu* gpu, Gpu* sample) {
  return give(gpu, __func__, &sample->busy, gpu->busy);
}

Code nvmlGpmMigSampleGet(Gpu* gpu, unsigned id, Gpu* sample) {
  for (Gpu* instance : gpu->instances) {
    if (instance->number == id) return nvmlGpmSampleGet(instance, sample);
  }
  return kNotFound;
}

// Each metric is the busy percentage over its ID, which tells them apart.
Code nvmlGpmMetricsGet(GpmQuery* query) {
  if (query->version != 1 || query->first == query->second) return kStructMismatch;
  const double busy = reinterpret_cast<Gpu*>(query->second)->busy;
  for (unsigned place = 0; place < query->count; ++place) {
    GpmMetric& metric = query->metrics[place];
    metric = {metric.id, kSuccess, busy / metric.id};
  }
  return kSuccess;
}

#endif
}
