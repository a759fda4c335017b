#pragma once

#include <fmt/core.h>

#include <memory>
#include <string>
#include <vector>

#include "account/ledger/balance.h"
#include "account/records/usage.h"

// Short ways for this folder's tests to write hours and read them.
namespace gputally::ledger::test {

inline constexpr Instant kStart = from_unix_ms(1'791'158'400'000);  // 2026-10-05T00:00:00Z.

inline Interval minutes(int from, int until) {
  return {kStart + (from * kMinute), kStart + (until * kMinute)};
}

// One line of one card. The holder is a pod's name, "free" or "unknown".
struct Use {
  std::string holder;
  int from = 0;
  int until = 60;
  std::string node = "n";
  std::string card = "GPU-0";
  records::Share share = records::kWholeCard;
  records::Labels labels;

  [[nodiscard]] records::LineRef line() const {
    records::Line line{.card = std::make_shared<records::Card>(records::Card{card, "0", "L4"}),
                       .node = std::make_shared<records::Node>(
                           records::Node{.cluster = "c", .name = node, .cards = 1})};
    if (holder == "unknown") return std::make_shared<records::Line>(line);
    line.kind = holder == "free" ? records::Kind::free : records::Kind::held;
    if (holder != "free") {
      line.pod = std::make_shared<records::Pod>(records::Pod{"ns", holder, "Pod", holder, labels});
    }
    return std::make_shared<records::Line>(line);
  }

  // Its power in each minute is that minute's number.
  [[nodiscard]] records::Record record() const {
    records::Record record{.line = line(), .interval = minutes(from, until)};
    const records::GpuTime time = share * record.interval.length().count();
    record.amounts.fill({time, time / 2, 1000});
    record.readings[records::Signal::busy] = {0.5F, record.interval.length()};
    records::MinuteSignal& power = record.minutes.emplace_back("power");
    for (int minute = from; minute < until; ++minute) {
      power.values.push_back(static_cast<float>(minute));
    }
    return record;
  }
};

struct Wait {
  std::string pod;
  int from = 0;
  int until = 60;
};

inline records::Period hour(std::int64_t samples, const std::vector<Use>& uses,
                            const std::vector<Wait>& waits = {}) {
  records::Period period{
      .cluster = "c", .interval = minutes(0, 60), .samples = samples, .samples_around = samples};
  for (const Use& use : uses) {
    period.records.push_back(use.record());
    if (use.holder != "unknown") period.covered.push_back(minutes(use.from, use.until));
  }
  period.covered = united(period.covered);
  for (const Wait& wait : waits) {
    period.waiting.push_back(
        {Use{wait.pod}.line()->pod, "", "nvidia_com_gpu", 2, minutes(wait.from, wait.until)});
  }
  put_in_order(period);
  return period;
}

// As in "n a 0-30, n free 30-60, waits b 0-10". A pod with labels has a "+".
inline std::string summary(const records::Period& period) {
  std::string text;
  const auto add = [&](const std::string& what, Interval when) {
    text += fmt::format("{}{} {}-{}", text.empty() ? "" : ", ", what,
                        (when.start - kStart) / kMinute, (when.end - kStart) / kMinute);
  };
  for (const records::Record& record : period.records) {
    const records::Line& line = *record.line;
    const std::string holder = line.pod ? line.pod->name : std::string(name_of(line.kind));
    const bool labelled = line.pod && !line.pod->labels.empty();
    add(line.node->name + " " + holder + (labelled ? "+" : ""), record.interval);
  }
  for (const records::Waiting& waiting : period.waiting) {
    add("waits " + waiting.pod->name, waiting.interval);
  }
  return text;
}

}  // namespace gputally::ledger::test
