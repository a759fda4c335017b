#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>

#include "base/core/calendar.h"
#include "base/core/text.h"
#include "io/opencost/formats.h"

namespace gputally::opencost {
namespace {

using simdjson::SUCCESS;
using Field = simdjson::simdjson_result<simdjson::dom::element>;

constexpr std::size_t kMostDepth = 64;
constexpr Duration kLongestAllocation = 400 * kDay;
constexpr const char* kSaveAgain = "Save the reply of OpenCost's /allocation again, unchanged.";

std::string text_of(Field field) {
  std::string_view text;
  // OpenCost fills what it cannot name with "__unallocated__" and the like.
  return field.get(text) == SUCCESS && !text.starts_with("__") ? std::string(text) : "";
}

Allocation::Labels labels_of(Field field) {
  Allocation::Labels labels;
  simdjson::dom::object members;
  if (field.get(members) != SUCCESS) return labels;
  for (const auto [name, value] : members) {
    std::string_view text;
    if (value.get(text) == SUCCESS) labels.emplace(name, text);
  }
  return labels;
}

Result<Money> sum_of(simdjson::dom::object entry, std::initializer_list<std::string_view> keys) {
  Money sum;
  for (const std::string_view key : keys) {
    const Field field = entry[key];
    // OpenCost writes null for what is not a number.
    if (field.error() != SUCCESS || field.is_null()) continue;
    double number = 0;
    const auto money = field.get(number) == SUCCESS ? money_of(number) : std::nullopt;
    if (!money) return bad_input(fmt::format("{} is not an amount", key), kSaveAgain);
    sum.nanos += money->nanos;
  }
  return sum;
}

Result<Costs> costs_of(simdjson::dom::object entry) {
  return Costs{.cpu = TRY(sum_of(entry, {"cpuCost", "cpuCostAdjustment"})),
               .memory = TRY(sum_of(entry, {"ramCost", "ramCostAdjustment"})),
               .gpu = TRY(sum_of(entry, {"gpuCost", "gpuCostAdjustment"})),
               .storage = TRY(sum_of(entry, {"pvCost", "pvCostAdjustment"})),
               .network = TRY(sum_of(entry, {"networkCost", "networkCostAdjustment",
                                             "loadBalancerCost", "loadBalancerCostAdjustment"})),
               .shared = TRY(sum_of(entry, {"sharedCost", "externalCost"}))};
}

// When its pods ran, or else the window that was asked for.
Result<Interval> interval_of(simdjson::dom::object entry) {
  const Field window = entry["window"];
  for (const auto& [from, to] :
       {std::pair(entry["start"], entry["end"]), {window["start"], window["end"]}}) {
    const Result<Instant> start = Calendar().parse_time(text_of(from));
    const Result<Instant> end = Calendar().parse_time(text_of(to));
    if (start && end && *start < *end && *end - *start <= kLongestAllocation) {
      return Interval{*start, *end};
    }
  }
  return bad_input("it has no start and end up to 400 days apart", kSaveAgain);
}

Result<Allocation> read_allocation(std::string_view name, simdjson::dom::element element) {
  simdjson::dom::object entry;
  if (element.get(entry) != SUCCESS) return bad_input("it is not an allocation", kSaveAgain);
  const Field properties = entry["properties"];
  const std::string controller = text_of(properties["controller"]);
  const Interval interval = TRY(interval_of(entry));
  const Costs costs = TRY(costs_of(entry));
  return Allocation{.name = std::string(name),
                    .cluster = text_of(properties["cluster"]),
                    .node = text_of(properties["node"]),
                    .name_space = text_of(properties["namespace"]),
                    .controller = controller.substr(controller.find(':') + 1),  // Less its kind.
                    .pod = text_of(properties["pod"]),
                    .labels = labels_of(properties["labels"]),
                    .namespace_labels = labels_of(properties["namespaceLabels"]),
                    .idle = name.contains("__idle__"),
                    .interval = interval,
                    .costs = costs};
}

Result<void> read_set(simdjson::dom::element set, std::vector<Allocation>& allocations) {
  if (set.is_null()) return {};  // A step without data.
  simdjson::dom::object entries;
  if (set.get(entries) != SUCCESS) return bad_input("\"data\" holds no allocations", kSaveAgain);
  for (const auto [name, entry] : entries) {
    Result<Allocation> allocation = read_allocation(name, entry);
    if (!allocation) return std::unexpected(allocation.error().at(name));
    allocations.push_back(*std::move(allocation));
  }
  return {};
}

Result<std::vector<Allocation>> read_reply(simdjson::dom::element reply) {
  if (std::int64_t code = 0; reply["code"].get(code) == SUCCESS && code != 200) {
    return failure(
        fmt::format("OpenCost answered {}: {}", code, text_of(reply["message"]).substr(0, 300)),
        "Check OpenCost's log, and that it has data for the window.");
  }
  simdjson::dom::array sets;
  if (reply["data"].get(sets) != SUCCESS) {
    return bad_input("the JSON has no list \"data\"", kSaveAgain);
  }
  std::vector<Allocation> allocations;
  for (const simdjson::dom::element set : sets) {
    TRY(read_set(set, allocations));
  }
  return allocations;
}

}  // namespace

Result<std::vector<Allocation>> parse_reply(std::string_view text, const std::string& place) {
  simdjson::dom::parser parser;
  simdjson::dom::element reply;
  if (parser.allocate(text.size(), kMostDepth) != SUCCESS ||
      parser.parse(text.data(), text.size()).get(reply) != SUCCESS) {
    return bad_input(fmt::format("{}: the JSON is cut short or not valid; it ends on line {}",
                                 place, 1 + std::ranges::count(trimmed(text), '\n')),
                     kSaveAgain);
  }
  Result<std::vector<Allocation>> allocations = read_reply(reply);
  if (!allocations) return std::unexpected(allocations.error().at(place));
  return allocations;
}

}  // namespace gputally::opencost
