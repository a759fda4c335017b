#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "io/opencost/allocation.h"

namespace gputally::opencost {
namespace {

std::string reply(const std::string& fields) {
  return R"({"code": 200, "data": [null, {"a": {)" + fields + "}}]}";
}

constexpr const char* kHourly =
    R"("start": "2026-10-05T00:00:00Z", "end": "2026-10-05T01:00:00Z",)";

// The only allocation, or why there is none.
std::string read(const std::string& text) {
  const Result<std::vector<Allocation>> all = parse(text, "f");
  if (!all) return all.error().message;
  const Allocation& one = all->at(0);
  return one.name_space + "/" + one.controller + " " +
         std::to_string(one.interval.length() / kHour) + "h " + to_decimal(one.costs.cpu, 2) + " " +
         to_decimal(one.costs.network, 2);
}

TEST(OpenCost, ReadsRepliesAndExports) {
  const std::string hourly = kHourly;
  struct Case {
    const char* name;
    std::string text;
    const char* want;
  };
  const Case cases[] = {
      {"adjustments count", reply(hourly + R"("cpuCost": 2, "cpuCostAdjustment": -0.5)"),
       "/ 1h 1.50 0.00"},
      {"a load balancer is network", reply(hourly + R"("loadBalancerCost": 1, "cpuCost": null)"),
       "/ 1h 0.00 1.00"},
      {"a controller loses its kind",
       "\uFEFF" + reply(hourly + R"("properties": {"namespace": "n", "controller": "job:w"})"),
       "n/w 1h"},
      {"placeholders are no names",
       reply(hourly + R"("properties": {"namespace": "__unallocated__"})"), "/ 1h"},
      {"the window stands in", reply(R"("window": {"start": "2026-10-05", "end": "2026-10-06"})"),
       "/ 24h"},
      {"a row of the export is a day",
       "Date;Namespace;ControllerName;CPUCost;RAMCost\r\n2026-10-05;n;w;0,25;0\r\n",
       "n/w 24h 0.25"},
      {"a cut reply", "{\n\"data\": [{",
       "f: the JSON is cut short or not valid; it ends on line 2"},
      {"deep nesting", std::string(5000, '[') + std::string(5000, ']'), "f: the JSON is cut short"},
      {"other JSON", "{}", "f: the JSON has no list"},
      {"an error", R"({"code": 500, "message": "no data"})", "f: OpenCost answered 500: no data"},
      {"no time", reply(R"("cpuCost": 1)"), "f: a: it has no start and end"},
      {"text for an amount", reply(hourly + R"("cpuCost": "1")"), "f: a: cpuCost is not an amount"},
      {"an absurd amount", reply(hourly + R"("ramCost": 1e300)"), "f: a: ramCost is not an amount"},
  };
  for (const Case& c : cases) {
    EXPECT_THAT(read(c.text), testing::StartsWith(c.want)) << c.name;
  }
}

}  // namespace
}  // namespace gputally::opencost
