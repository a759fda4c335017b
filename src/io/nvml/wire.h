#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "io/nvml/reading.h"

// How a reading passes from the probe to its parent. Both are the same program, so plain values
// travel as their bytes. Private to this folder.
namespace gputally::nvml {

// The probe writes one Step before each thing that may hang, and its reading after the last.
using Step = std::int32_t;  // A card's index, or one of these.
inline constexpr Step kStarting = -1;
inline constexpr Step kFinished = -2;
inline constexpr int kProbeOutput = 3;

// Structured bindings stop compiling when a field is added, so none can be forgotten here.
template <class Wire, class Value>
void transfer(Wire& wire, Value& value) {
  const auto each = [&](auto&... fields) { (transfer(wire, fields), ...); };
  if constexpr (std::is_trivially_copyable_v<Value>) {
    wire.bytes(&value, sizeof value);
  } else if constexpr (std::is_same_v<Value, Reading>) {
    auto& [cards, faults] = value;
    each(cards, faults);
  } else if constexpr (std::is_same_v<Value, Fault>) {
    auto& [kind, message, card] = value;
    each(kind, message, card);
  } else if constexpr (std::is_same_v<Value, Card>) {
    auto& [index, minor, uuid, model, memory, watts, joules, mig, units] = value;
    each(index, minor, uuid, model, memory, watts, joules, mig, units);
  } else if constexpr (std::is_same_v<Value, Unit>) {
    auto& [instance, profile, mig_uuids, memory, activity, processes, all_processes] = value;
    each(instance, profile, mig_uuids, memory, activity, processes, all_processes);
  } else {
    std::size_t size = value.size();
    each(size);
    value.resize(size);
    for (auto& element : value)
      each(element);
  }
}

struct WireOut {
  std::string text;
  void bytes(const void* from, std::size_t size) {
    text.append(static_cast<const char*>(from), size);
  }
};

struct WireIn {
  std::string_view text;
  bool cut_short = false;
  void bytes(void* to, std::size_t size) {
    cut_short = cut_short || text.size() < size;
    if (cut_short) return;
    std::memcpy(to, text.data(), size);
    text.remove_prefix(size);
  }
};

}  // namespace gputally::nvml
