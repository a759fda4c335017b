#pragma once

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "account/billing/bill_builder.h"

// Short ways for this folder's tests to write usage and read bills.
namespace gputally::billing::test {

template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return detail::unwrap(std::move(result));
}

inline Instant at(std::string_view time, const Calendar& calendar = {}) {
  return must(calendar.parse_time(time));
}

inline Interval hours(int count, std::string_view from = "2026-10-05") {
  return {at(from), at(from) + (count * kHour)};
}

inline Tariff tariff(std::string_view yaml, const std::vector<std::string>& flags = {},
                     const Calendar& calendar = {}) {
  return must(make_tariff(must(config::parse(yaml, "f")), flags, calendar));
}

// One line, for as long as `when` lasts. Without a namespace it is the platform's.
struct Use {
  std::string name_space;
  std::string pod = "p";
  records::Card card = {.uuid = "GPU-0", .index = "0", .model = "NVIDIA H100 80GB HBM3"};
  records::Node node = {.cluster = "c", .name = "n", .cards = 8};
  records::Labels pod_labels;
  records::Labels namespace_labels;
  records::Kind platform_kind = records::Kind::free;
  records::Rule rule = records::Rule::sole_holder;
  records::Share share = records::kWholeCard;
  bool estimated = false;
  std::optional<float> busy;
  std::optional<float> watts;
  Interval when = kAllTime;

  [[nodiscard]] records::LineRef line() const {
    records::Line line{.card = std::make_shared<records::Card>(card),
                       .node = std::make_shared<records::Node>(node),
                       .kind = name_space.empty() ? platform_kind : records::Kind::held,
                       .rule = rule,
                       .estimated = estimated,
                       .exclusive = share == records::kWholeCard && !estimated};
    if (!name_space.empty()) {
      line.pod = std::make_shared<records::Pod>(
          records::Pod{name_space, pod, "Deployment", "w", pod_labels, namespace_labels});
    }
    return std::make_shared<records::Line>(line);
  }

  [[nodiscard]] records::Record record(records::LineRef line, Interval interval) const {
    records::Record record{.line = std::move(line), .interval = interval};
    const std::int64_t milliseconds = interval.length().count();
    const double part = static_cast<double>(share) / records::kWholeCard;
    records::Amounts amounts{.time = share * milliseconds};
    if (busy) {
      record.readings[records::Signal::busy] = {*busy, interval.length()};
      record.readings[records::Signal::sm] = {*busy / 2, interval.length()};
      amounts.busy = std::llround(static_cast<double>(share) * *busy) * milliseconds;
    }
    if (watts) {
      record.readings[records::Signal::power] = {*watts, interval.length()};
      amounts.millijoules = std::llround(*watts * part) * milliseconds;
    }
    record.amounts.fill(amounts);
    return record;
  }
};

// The periods that a source would send for the request: one for each hour, boundary and cluster.
inline std::vector<records::Period> periods(const std::vector<Use>& uses,
                                            const records::UsageRequest& request) {
  std::map<std::string, std::vector<std::pair<const Use*, records::LineRef>>> clusters;
  for (const Use& use : uses) {
    clusters[use.node.cluster].emplace_back(&use, use.line());
  }
  std::vector<records::Period> periods;
  for (Instant start = request.window.start, end; start < request.window.end; start = end) {
    end = std::min(floor_to(start, kHour) + kHour, request.window.end);
    for (const records::Boundary& boundary : request.boundaries) {
      if (boundary.time > start) end = std::min(end, boundary.time);
    }
    for (const auto& [cluster, lines] : clusters) {
      records::Period period{.cluster = cluster, .interval = {start, end}};
      for (const auto& [use, line] : lines) {
        const Interval interval = use->when.clipped(period.interval);
        if (interval.empty()) continue;
        period.records.push_back(use->record(line, interval));
        period.covered.push_back(interval);
      }
      period.covered = united(period.covered);
      periods.push_back(std::move(period));
    }
  }
  return periods;
}

template <class Builder>
auto run(Builder builder, const std::vector<Use>& uses) {
  for (const records::Period& period : periods(uses, builder.usage_request())) {
    must(builder.add(period));
  }
  return builder.finish();
}

inline Bill bill_of(const std::vector<Use>& uses, const BillRequest& request,
                    const Tariff& tariff) {
  return must(run(must(BillBuilder::create(request, tariff)), uses));
}

inline std::string cost(const Figures& figures, int digits = 2) {
  return figures.cost ? to_decimal(*figures.cost, digits) : "null";
}

// Each row as "kind key... hours cost", with "-" for a field that does not apply.
inline std::vector<std::string> rows(const Bill& bill) {
  std::vector<std::string> texts;
  for (const Row& row : bill.rows) {
    std::string text(records::name_of(row.kind));
    for (const auto& value : row.key) {
      text += " " + value.value_or("-");
    }
    texts.push_back(fmt::format("{} {:g}h {}", text, row.figures.gpu_hours,
                                cost(row.figures, bill.scope.currency.minor_digits)));
  }
  return texts;
}

}  // namespace gputally::billing::test
