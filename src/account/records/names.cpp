#include <cctype>

#include "account/records/line.h"
#include "account/records/usage.h"

namespace gputally::records {
namespace {

struct RuleText {
  std::string_view name;
  std::string_view explanation;
};

constexpr RuleText kRules[] = {
    {"sole-holder", "The only holder of a card or MIG instance pays for all of it, busy or not."},
    {"measured-memory",
     "On a shared card a pod pays its own memory over the card's; under --basis slots, its "
     "replicas over the card's; under --basis max, the larger."},
    {"replicas",
     "The card is shared and memory per pod is not known, so a pod pays its replicas over the "
     "card's."},
    {"fraction", "A HAMi or KAI pod pays the fraction of memory that it asked for."},
    {"request",
     "No card names the pod alone, so it pays what it requested of its node, scaled down if the "
     "requests exceed what the node has left."},
    {"no-holder", "Nobody holds the card and nothing runs on it."},
    {"in-use", "No pod is named, yet the card is at least 5% busy or has 1 GiB or more in use."},
    {"reserved-memory", "The driver reserves this memory on a card that is split by memory."},
    {"unowned-memory", "This memory is in use and belongs to no known pod."},
    {"left-over", "The holders of a shared card leave this."},
    {"stranded", "The holders of a shared card leave this, and no replica is left to use it."},
    {"left-by-requests", "The requests on the node leave this."},
    {"unpartitioned", "This part of the card is in no MIG instance."},
    {"gap", "Neither the exporter nor kube-state-metrics reported."},
    {"trespass",
     "The pod has processes on a card that it was never given, and pays their memory over the "
     "card's."},
};
static_assert(std::size(kRules) == static_cast<std::size_t>(kLastRule) + 1);

}  // namespace

std::string_view name_of(Kind kind) {
  constexpr std::string_view kNames[] = {"held",   "trespass", "unattributed",
                                         "driver", "free",     "unknown"};
  return kNames[static_cast<std::size_t>(kind)];
}

std::string_view name_of(Evidence evidence) {
  constexpr std::string_view kNames[] = {"none", "agent", "exporter", "requests"};
  return kNames[static_cast<std::size_t>(evidence)];
}

std::string_view name_of(Rule rule) {
  return kRules[static_cast<std::size_t>(rule)].name;
}

std::string_view explanation_of(Rule rule) {
  return kRules[static_cast<std::size_t>(rule)].explanation;
}

std::string_view name_of(Basis basis) {
  constexpr std::string_view kNames[] = {"memory", "slots", "max"};
  return kNames[static_cast<std::size_t>(basis)];
}

std::string_view name_of(Signal signal) {
  constexpr std::string_view kNames[] = {"busy", "sm", "tensor", "bandwidth", "memory", "power"};
  return kNames[static_cast<std::size_t>(signal)];
}

std::string label_key(std::string_view kubernetes_name) {
  std::string key;
  bool after_lower_case = false;
  for (const char byte : kubernetes_name) {
    const auto letter = static_cast<unsigned char>(byte);
    if (std::isupper(letter) != 0 && after_lower_case) key += '_';
    key += std::isalnum(letter) != 0 ? static_cast<char>(std::tolower(letter)) : '_';
    after_lower_case = std::islower(letter) != 0 || std::isdigit(letter) != 0;
  }
  return key;
}

}  // namespace gputally::records
