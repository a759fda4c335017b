#pragma once

#include <string>
#include <utility>
#include <vector>

#include "account/records/usage.h"

// The names and precision of fields that programs read, the same in JSON and CSV.
namespace gputally::queries {

inline constexpr int kHourDigits = 9;
inline constexpr int kShareDigits = 9;
inline constexpr int kPriceDigits = 9;
inline constexpr int kEnergyDigits = 6;

// Readings are kept as floats, so further digits would be noise.
constexpr int digits_of(records::Signal signal) {
  return signal == records::Signal::power ? 2 : 5;
}

inline std::string field_name(records::Signal signal) {
  return signal == records::Signal::power ? "watts" : std::string(records::name_of(signal));
}

// The pod and the card of a line, by field name. A value is empty where there is none.
inline std::vector<std::pair<std::string, std::string>> identity_of(const records::Line& line) {
  static const records::Pod kNoPod;
  static const records::Node kNoNode;
  static const records::Card kNoCard;
  const records::Pod& pod = line.pod ? *line.pod : kNoPod;
  const records::Node& node = line.node ? *line.node : kNoNode;
  const records::Card& card = line.card ? *line.card : kNoCard;
  return {{"namespace", pod.name_space},
          {"workload", pod.workload_name},
          {"workload_kind", pod.workload_kind},
          {"pod", pod.name},
          {"cluster", node.cluster},
          {"node", node.name},
          {"gpu", card.uuid},
          {"gpu_index", card.index},
          {"model", card.model},
          {"mig_profile", line.mig_profile}};
}

}  // namespace gputally::queries
