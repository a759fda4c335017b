#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <thread>

#include "base/core/text.h"
#include "io/nvml/driver.h"
#include "io/nvml/library.h"
#include "io/nvml/wire.h"

namespace gputally::nvml {
namespace {

// NVML refreshes its counters every 100 ms. A longer wait would keep the cards open for longer.
constexpr Duration kCountingTime{250};

template <class Value>
void send(std::FILE* parent, Value value) {
  WireOut wire;
  transfer(wire, value);
  std::fwrite(wire.text.data(), 1, wire.text.size(), parent);
  std::fflush(parent);
}

Reading read_cards(Library nvml, bool only, std::span<char*> listed, std::FILE* parent) {
  unsigned count = 0;
  if (const abi::Code code = nvml("nvmlDeviceGetCount_v2", &count); code != abi::kSuccess) {
    return {.faults = {fault_of("nvmlDeviceGetCount_v2", code, {})}};
  }
  if (count == 0) return {.faults = {{"no_cards", "the driver shows this process no card"}}};

  std::vector<CardReader> readers;
  for (unsigned index = 0; index < count; ++index) {
    if (std::ranges::count(listed, std::to_string(index)) != (only ? 1 : 0)) continue;
    send(parent, static_cast<Step>(index));
    readers.emplace_back(nvml, index).start();
  }
  if (std::ranges::any_of(readers, &CardReader::counting)) {
    send(parent, kStarting);
    std::this_thread::sleep_for(kCountingTime);
  }
  Reading reading;
  for (CardReader& reader : readers) {
    send(parent, static_cast<Step>(reader.index()));
    reader.finish(reading);
  }
  return reading;
}

}  // namespace

// The arguments are PROGRAM --internal-probe LIBRARY only|except INDEX...
int run_probe(std::span<char*> arguments) {
  std::FILE* parent = fdopen(kProbeOutput, "wb");
  if (arguments.size() < 4 || parent == nullptr) return 2;
  prctl(PR_SET_PDEATHSIG, SIGKILL);

  Reading reading;
  bool started = false;
  void* handle = dlopen(arguments[2], RTLD_LAZY);
  const Library nvml(handle);
  if (handle == nullptr) {
    reading.faults.push_back({"no_driver", "cannot load NVML: " + printable(dlerror())});
  } else if (const abi::Code code = nvml("nvmlInit_v2"); code != abi::kSuccess) {
    reading.faults.push_back(fault_of("nvmlInit_v2", code, {}));
  } else {
    started = true;
    const bool only = std::string_view(arguments[3]) == "only";
    reading = read_cards(nvml, only, arguments.subspan(4), parent);
  }
  send(parent, kFinished);
  send(parent, std::move(reading));
  if (started) nvml("nvmlShutdown");
  return 0;
}

}  // namespace gputally::nvml
