#include "account/billing/list_prices.h"

#include <fmt/core.h>

namespace gputally::billing {
namespace {

struct Instance {
  std::string_view model;
  std::string_view type;
  int gpus;
  std::int64_t micro_usd_per_hour;
};

// Figures from the price and instance tables of aws/karpenter-provider-aws (Apache-2.0), as of the
// date in kListPriceNote.
constexpr Instance kInstances[] = {
    {"T4", "g4dn.xlarge", 1, 526'000},
    {"T4G", "g5g.xlarge", 1, 420'000},
    {"A10G", "g5.xlarge", 1, 1'006'000},
    {"L4", "g6.xlarge", 1, 804'800},
    {"L40S", "g6e.xlarge", 1, 1'861'000},
    {"RTX PRO 4500", "g7.2xlarge", 1, 2'520'000},
    {"RTX PRO 6000", "g7e.2xlarge", 1, 3'363'120},
    {"V100 32GB", "p3dn.24xlarge", 8, 31'212'000},
    {"A100", "p4d.24xlarge", 8, 21'957'642},
    {"A100 80GB", "p4de.24xlarge", 8, 27'447'050},
    {"H100", "p5.48xlarge", 8, 55'040'000},
    {"H200", "p5en.48xlarge", 8, 63'296'000},
    {"B200", "p6-b200.48xlarge", 8, 113'932'800},
    {"B300", "p6-b300.48xlarge", 8, 142'416'000},
};

}  // namespace

std::vector<config::Price> list_prices() {
  std::vector<config::Price> prices;
  for (const Instance& instance : kInstances) {
    const Money per_gpu{instance.micro_usd_per_hour * 1000 / instance.gpus};
    prices.push_back({.place = fmt::format("--price list (AWS {})", instance.type),
                      .model = std::string(instance.model),
                      .amount = {.money = per_gpu}});
  }
  return prices;
}

}  // namespace gputally::billing
