#include "app/server/allocation.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "app/queries/json_parts.h"
#include "app/queries/report.h"
#include "base/core/text.h"

namespace gputally::server {
namespace {

using queries::Json;
using Properties = std::map<std::string, std::string>;

constexpr int kDigits = 5;
constexpr std::int64_t kMostSteps = 1000;
constexpr const char* kIdle = "__idle__";
constexpr const char* kUnallocated = "__unallocated__";

// gputally knows only GPUs, and these are there for clients that expect every field.
constexpr const char* kOtherFigures[] = {"cpuCores",
                                         "cpuCoreRequestAverage",
                                         "cpuCoreUsageAverage",
                                         "cpuCoreHours",
                                         "cpuCost",
                                         "cpuCostAdjustment",
                                         "cpuEfficiency",
                                         "gpuCostAdjustment",
                                         "networkTransferBytes",
                                         "networkReceiveBytes",
                                         "networkCost",
                                         "networkCostAdjustment",
                                         "loadBalancerCost",
                                         "loadBalancerCostAdjustment",
                                         "pvBytes",
                                         "pvByteHours",
                                         "pvCost",
                                         "pvCostAdjustment",
                                         "ramBytes",
                                         "ramByteRequestAverage",
                                         "ramByteUsageAverage",
                                         "ramByteHours",
                                         "ramCost",
                                         "ramCostAdjustment",
                                         "ramEfficiency",
                                         "externalCost",
                                         "sharedCost",
                                         "totalEfficiency"};

struct Wanted {
  Names aggregate;
  bool include_idle = false;
  bool share_idle = false;
  bool idle_by_node = false;
};

struct Allocation {
  std::optional<Properties> properties;  // Those that all its parts have in common.
  double gpu_hours = 0;
  std::optional<double> cost = 0;

  void add(const Properties& own, const billing::Figures& figures) {
    if (!properties) properties = own;
    std::erase_if(*properties, [&](const auto& property) {
      return !own.contains(property.first) || own.at(property.first) != property.second;
    });
    gpu_hours += figures.gpu_hours;
    cost = cost && figures.cost ? std::optional(*cost + figures.cost->approximate()) : std::nullopt;
  }
};

Result<bool> flag_of(const Query& query, const std::string& name) {
  const std::string value = lower_case(query.get(name));
  if (value == "true" || value == "1") return true;
  if (value.empty() || value == "false" || value == "0") return false;
  return bad_input(name + ": is neither true nor false", "Write one of those.");
}

Result<Wanted> wanted_by(const Query& query) {
  static const std::set<std::string> known = {
      "cluster", "node", "namespace",  "controllerkind", "controller", "pod", "container",
      "service", "team", "deployment", "statefulset",    "daemonset",  "job"};
  Wanted wanted{query.list("aggregate"), TRY(flag_of(query, "includeIdle")),
                TRY(flag_of(query, "shareIdle")), TRY(flag_of(query, "idleByNode"))};
  if (wanted.aggregate.empty())
    wanted.aggregate = {"cluster", "node", "namespace", "pod", "container"};
  for (std::string& field : wanted.aggregate) {
    if (field.starts_with("label:") || field.starts_with("annotation:")) continue;
    field = lower_case(field);
    if (known.contains(field)) continue;
    return bad_input(
        fmt::format("aggregate: \"{}\" is not a field", field),
        "Use cluster, node, namespace, controllerKind, controller, pod, team or label:NAME.");
  }
  return wanted;
}

Result<std::vector<Interval>> steps_of(const Query& query, Interval window) {
  if (!query.has("step") || TRY(flag_of(query, "accumulate"))) return std::vector{window};
  const Result<Duration> step = parse_duration(query.get("step"));
  if (!step || *step % kHour != Duration{} || window.length() > kMostSteps * *step) {
    return bad_input("step: is not whole hours, or makes over 1,000 steps", "Try 1h or 1d.");
  }
  std::vector<Interval> steps;
  for (Instant start = window.start; start < window.end; start += *step) {
    steps.push_back({start, std::min(start + *step, window.end)});
  }
  return steps;
}

Properties properties_of(const billing::Row& row, const billing::Bill& bill) {
  Properties properties;
  for (std::size_t field = 0; field < bill.by.size(); ++field) {
    if (row.key[field]) properties[bill.by[field]] = *row.key[field];
  }
  const auto workload = properties.extract("workload");
  if (workload && !workload.mapped().starts_with("Pod/")) {
    const std::size_t slash = workload.mapped().find('/');
    properties["controllerKind"] = lower_case(workload.mapped().substr(0, slash));
    properties["controller"] = workload.mapped().substr(slash + 1);
  }
  return properties;
}

std::string part_of_name(const std::string& field, Properties properties) {
  const std::string& kind = properties["controllerKind"];
  if (field == "controllerkind") return kind;
  if (field == kind) return properties["controller"];
  if (field == "controller") return kind.empty() ? "" : kind + ":" + properties["controller"];
  return properties[field];
}

std::string name_of(const billing::Row& row, const Properties& properties, const Wanted& wanted) {
  std::string name;
  const auto add = [&](const std::string& field) {
    const std::string part = part_of_name(field, properties);
    name += (name.empty() ? "" : "/") + (part.empty() ? kUnallocated : part);
  };
  if (row.kind != records::Kind::free) {
    std::ranges::for_each(wanted.aggregate, add);
    return name;
  }
  if (!wanted.idle_by_node) return kIdle;
  add("cluster");
  add("node");
  return name + "/" + kIdle;
}

// In proportion to cost, within the whole fleet or with idleByNode within each node.
void share_idle(billing::Bill& bill, bool by_node) {
  struct Pool {
    Money idle;
    Money used;
  };
  std::map<std::pair<std::optional<std::string>, std::optional<std::string>>, Pool> pools;
  const auto pool_of = [&](const billing::Row& row) -> Pool& {
    return by_node ? pools[{row.key[0], row.key[1]}] : pools[{}];
  };
  for (const billing::Row& row : bill.rows) {
    Pool& pool = pool_of(row);
    (row.kind == records::Kind::free ? pool.idle : pool.used).nanos +=
        row.figures.cost.value_or(Money{}).nanos;
  }
  std::erase_if(bill.rows, [&](const billing::Row& row) {
    return row.kind == records::Kind::free && row.figures.cost && pool_of(row).used > Money{};
  });
  for (billing::Row& row : bill.rows) {
    const Pool& pool = pool_of(row);
    if (!row.figures.cost || pool.used == Money{}) continue;
    row.figures.cost->nanos += row.figures.cost->nanos * pool.idle.nanos / pool.used.nanos;
  }
}

Json allocation_json(const std::string& name, const Allocation& allocation,
                     const billing::Scope& scope) {
  const Intervals covered = without({scope.window}, scope.uncovered);
  const Interval seen =
      covered.empty() ? scope.window : Interval{covered.front().start, covered.back().end};
  Json properties = Json::object();
  for (const auto& [field, value] : *allocation.properties) {
    if (field.starts_with("label:")) {
      properties["labels"][records::label_key(field.substr(field.find(':') + 1))] = value;
    } else {
      properties[field] = value;
    }
  }
  Json object = {
      {"name", name},
      {"properties", std::move(properties)},
      {"window", queries::interval_json(scope.window)},
      {"start", rfc3339(seen.start)},
      {"end", rfc3339(seen.end)},
      {"minutes", queries::rounded(in_hours(seen.length()) * 60, kDigits)},
      {"gpuCount", queries::rounded(allocation.gpu_hours / in_hours(seen.length()), kDigits)},
      {"gpuHours", queries::rounded(allocation.gpu_hours, kDigits)},
      {"gpuCost", queries::rounded(allocation.cost, kDigits)},
      {"totalCost", queries::rounded(allocation.cost, kDigits)}};
  for (const char* figure : kOtherFigures) {
    object[figure] = 0;
  }
  return object;
}

Json step_json(billing::Bill bill, const Wanted& wanted) {
  if (wanted.share_idle) share_idle(bill, wanted.idle_by_node);
  std::map<std::string, Allocation> allocations;
  for (const billing::Row& row : bill.rows) {
    if (row.kind == records::Kind::free && !wanted.include_idle && !wanted.share_idle) continue;
    const Properties properties = properties_of(row, bill);
    allocations[name_of(row, properties, wanted)].add(properties, row.figures);
  }
  // An ordered object looks through all its keys for each new one.
  Json::object_t step;
  step.reserve(allocations.size());
  for (const auto& [name, allocation] : allocations) {
    step.emplace_back(name, allocation_json(name, allocation, bill.scope));
  }
  return step;
}

}  // namespace

Result<Document> allocation(const Asking& asking) {
  const Wanted wanted = TRY(wanted_by(asking.query));
  cli::Usage usage = TRY(asking.open(asking.options.pricing));
  usage.tariff.currency.minor_digits = kDigits;
  const Interval window =
      TRY(allocation_window(asking.query.get("window"), usage.tariff.calendar, asking.now));
  billing::BillRequest request{.basis = usage.basis,
                               .by = {"cluster", "node", "team", "namespace", "workload", "pod"}};
  std::ranges::copy_if(wanted.aggregate, std::back_inserter(request.by),
                       [](const std::string& field) { return field.starts_with("label:"); });

  Json reply = {{"code", 200}, {"status", "success"}, {"data", Json::array()}};
  for (const Interval step : TRY(steps_of(asking.query, window))) {
    request.window = step;
    TRY(asking.listeners().progress(step.start));
    billing::Bill bill =
        TRY(queries::report(*usage.source, request, usage.tariff, asking.listeners()));
    if (usage.source->facts().simulated) reply["warning"] = "The data is simulated.";
    if (!bill.rows.empty() && !bill.total.cost)
      reply["warning"] = "Some cards have no price, so their cost is null.";
    reply["data"].push_back(step_json(std::move(bill), wanted));
  }
  return Document{reply.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n", "json"};
}

}  // namespace gputally::server
