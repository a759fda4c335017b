#include <algorithm>
#include <cmath>
#include <limits>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <set>
#include <span>

#include "account/ledger/hour_codec.h"
#include "account/ledger/packing.h"
#include "base/core/gpu_catalogue.h"

namespace gputally::ledger {
namespace {

using records::MinuteSignal;
using records::Period;
using records::Record;

// The message is a list of signals, each with its own name and step, so a new one needs no new
// version of the format.
enum Field : std::uint8_t { kSignal = 1 };
enum SignalField : std::uint8_t { kName = 1, kStep, kCounts, kChanges };
constexpr auto kBytes = protozero::pbf_wire_type::length_delimited;

// Values are rounded to multiples of this. Finer steps would store only noise.
double step_of(std::string_view name) {
  if (name == records::kMemoryMinutes) return kMiB;
  if (name == records::kShareMinutes) return 1e-4;
  return name == name_of(records::Signal::power) ? 1 : 1e-3;
}

// Level 0 is unknown, and level N is N - 1 steps. No signal is negative or this large.
constexpr std::int64_t kTopLevel = std::int64_t{1} << 40;

std::int64_t level_of(float value, double step) {
  const double steps = value / step;
  return steps >= 0 && steps < kTopLevel - 1 ? std::llrint(steps) + 1 : 0;
}

const MinuteSignal* signal_of(const Record& record, std::string_view name) {
  const auto found = std::ranges::find(record.minutes, name, &MinuteSignal::name);
  return found == record.minutes.end() ? nullptr : &*found;
}

void add_signal(protozero::pbf_writer& message, const Period& hour, const std::string& name) {
  const double step = step_of(name);
  protozero::pbf_writer entry(message, kSignal);
  entry.add_string(kName, name);
  entry.add_double(kStep, step);
  std::vector<const MinuteSignal*> signals;
  {
    protozero::packed_field_uint32 counts(entry, kCounts);
    for (const Record& record : hour.records) {
      const MinuteSignal* signal = signal_of(record, name);
      counts.add_element(signal != nullptr ? static_cast<std::uint32_t>(signal->values.size()) : 0);
      if (signal != nullptr) signals.push_back(signal);
    }
  }
  protozero::packed_field_sint64 changes(entry, kChanges);
  std::int64_t previous = 0;
  for (const MinuteSignal* signal : signals) {
    for (const float value : signal->values) {
      const std::int64_t level = level_of(value, step);
      changes.add_element(level - std::exchange(previous, level));
    }
  }
}

std::int64_t minutes_touched(Interval interval) {
  return (ceil_to(interval.end, kMinute) - floor_to(interval.start, kMinute)) / kMinute;
}

// Reads one signal's values, which run on from record to record.
class Levels {
 public:
  Levels(protozero::data_view changes, double step)
      : next_(changes.data()), end_(changes.data() + changes.size()), step_(step) {}

  [[nodiscard]] bool fill(std::span<float> values) {
    for (float& value : values) {
      if (next_ == end_) return false;
      // Most minutes repeat the one before.
      if (*next_ == 0) {
        ++next_;
      } else if (!change()) {
        return false;
      }
      value = value_;
    }
    return true;
  }
  [[nodiscard]] bool finished() const { return next_ == end_; }

 private:
  bool change() {
    const std::int64_t by = protozero::decode_zigzag64(protozero::decode_varint(&next_, end_));
    if (by < -level_ || by > kTopLevel - level_) return false;
    level_ += by;
    value_ = level_ == 0 ? kUnknown : static_cast<float>(static_cast<double>(level_ - 1) * step_);
    return true;
  }

  static constexpr float kUnknown = std::numeric_limits<float>::quiet_NaN();
  const char* next_;
  const char* end_;
  double step_;
  std::int64_t level_ = 0;
  float value_ = kUnknown;
};

bool read_signal(protozero::pbf_reader entry, Period& hour, records::Minutes minutes) {
  if (!entry.next(kName, kBytes)) return false;
  const std::string name = entry.get_string();
  if (!includes(minutes, name)) return true;
  if (!entry.next(kStep, protozero::pbf_wire_type::fixed64)) return false;
  const double step = entry.get_double();
  if (!entry.next(kCounts, kBytes)) return false;
  const auto counts = entry.get_packed_uint32();
  if (counts.size() != hour.records.size() || !entry.next(kChanges, kBytes)) return false;
  Levels levels(entry.get_view(), step);

  auto record = hour.records.begin();
  for (const std::uint32_t count : counts) {
    Record& one = *record++;
    if (count == 0) continue;
    if (count != minutes_touched(one.interval)) return false;
    if (!levels.fill(one.minutes.emplace_back(name, std::vector<float>(count)).values))
      return false;
  }
  return levels.finished();
}

}  // namespace

std::string encode_minutes(const Period& hour) {
  std::set<std::string> names;
  for (const Record& record : hour.records) {
    for (const MinuteSignal& signal : record.minutes) {
      names.insert(signal.name);
    }
  }
  std::string bytes;
  protozero::pbf_writer message(bytes);
  for (const std::string& name : names) {
    add_signal(message, hour, name);
  }
  return compress(bytes);
}

bool decode_minutes(std::string_view packed, Period& hour, records::Minutes minutes) try {
  std::string bytes;
  if (!decompress(packed, bytes)) return false;
  protozero::pbf_reader message(bytes);
  while (message.next(kSignal, kBytes)) {
    if (!read_signal(message.get_message(), hour, minutes)) return false;
  }
  return true;
} catch (const protozero::exception&) {
  return false;
}

}  // namespace gputally::ledger
