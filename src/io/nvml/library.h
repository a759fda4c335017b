#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/nvml/abi.h"
#include "io/nvml/reading.h"

// Private to this folder.
namespace gputally::nvml {

class Library {
 public:
  explicit Library(void* handle) : handle_(handle) {}

  // The arguments must have exactly the types of the function's parameters.
  template <class... Arguments>
  abi::Code operator()(const std::string& name, Arguments... arguments) const {
    void* function = dlsym(handle_, name.c_str());
    if (function == nullptr) return abi::kFunctionNotFound;
    return reinterpret_cast<abi::Code (*)(Arguments...)>(function)(arguments...);
  }

 private:
  void* handle_;
};

Fault fault_of(const std::string& function, abi::Code code, std::optional<std::uint32_t> card);

// Reads one card. Activity is a difference of counters, so `finish` comes a while after `start`.
class CardReader {
 public:
  CardReader(Library library, std::uint32_t index) : nvml_(library), card_{.index = index} {}

  void start();
  [[nodiscard]] bool counting() const { return !counters_.empty(); }
  // Adds the card, if it could be read, and its first fault.
  void finish(Reading& reading);
  [[nodiscard]] std::uint32_t index() const { return card_.index; }

 private:
  struct Counters {
    std::size_t unit = 0;
    abi::Sample first = nullptr;
  };

  bool accept(const std::string& function, abi::Code code);
  template <class... Arguments>
  bool need(const std::string& function, Arguments... arguments);
  template <class... Arguments>
  bool offer(const std::string& function, Arguments... arguments);

  std::string text(const std::string& function, abi::Device device);
  Memory memory(abi::Device device);
  bool add_processes(abi::Device device, Unit& unit);
  void add_compute_hints(Unit& unit);
  void read_whole_card();
  void read_instances();
  abi::Sample sample(const Unit& unit);
  void add_activity(const Counters& counters);

  Library nvml_;
  abi::Device device_ = nullptr;
  Card card_;
  std::optional<Fault> fault_;
  std::vector<Counters> counters_;
};

}  // namespace gputally::nvml
