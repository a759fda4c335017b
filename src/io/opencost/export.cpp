#include <fmt/core.h>

#include "base/core/text.h"
#include "base/tables/table.h"
#include "io/opencost/formats.h"

namespace gputally::opencost {
namespace {

enum Column : std::uint8_t {
  kDate,
  kNamespace,
  kController,
  kPod,
  kContainer,
  kCpu,
  kMemory,
  kGpu,
  kStorage,
  kNetwork
};

tables::Layout layout() {
  return {.columns = {{{"Date"}, true},
                      {{"Namespace"}, true},
                      {{"ControllerName"}},
                      {{"Pod"}},
                      {{"Container"}},
                      {{"CPUCost"}, true},
                      {{"RAMCost"}, true},
                      {{"GPUCost"}},
                      {{"PVCost"}},
                      {{"NetworkCost"}}},
          .machine_written = true};
}

Result<Money> cost_in(const tables::Row& row, Column column) {
  if (row.text(column).empty()) return Money{};
  const std::optional<Money> cost = money_of(TRY(row.number(column)));
  if (!cost) return row.refuse(column, "the amount is too large", "Export the file again.");
  return *cost;
}

// Kubernetes names are in lower case, however a spreadsheet shows them.
std::string name_in(const tables::Row& row, Column column) {
  return row.text(column).starts_with("__") ? "" : lower_case(row.text(column));
}

Result<Allocation> read_row(const tables::Row& row) {
  const Instant day = TRY(row.time(kDate, Calendar()));
  const Costs costs{.cpu = TRY(cost_in(row, kCpu)),
                    .memory = TRY(cost_in(row, kMemory)),
                    .gpu = TRY(cost_in(row, kGpu)),
                    .storage = TRY(cost_in(row, kStorage)),
                    .network = TRY(cost_in(row, kNetwork))};
  const std::string name = fmt::format("{}/{}/{}/{}", row.text(kNamespace), row.text(kController),
                                       row.text(kPod), row.text(kContainer));
  return Allocation{.name = name,
                    .name_space = name_in(row, kNamespace),
                    .controller = name_in(row, kController),
                    .pod = name_in(row, kPod),
                    .idle = name.contains("__idle__"),
                    .interval = {day, day + kDay},
                    .costs = costs};
}

}  // namespace

Result<std::vector<Allocation>> parse_export(std::string_view text, const std::string& place) {
  const auto bytes = [&](std::span<char> buffer) -> Result<std::size_t> {
    const std::size_t count = text.copy(buffer.data(), buffer.size());
    text.remove_prefix(count);
    return count;
  };
  std::vector<Allocation> allocations;
  TRY(tables::read_table(bytes, place, layout(), [&](const tables::Row& row) -> Result<void> {
    allocations.push_back(TRY(read_row(row)));
    return {};
  }));
  return allocations;
}

}  // namespace gputally::opencost
