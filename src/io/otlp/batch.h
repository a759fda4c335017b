#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/otlp/ids.h"
#include "io/otlp/vocabulary.h"

namespace gputally::otlp {

// Every value is text: writers put counts in strings and numbers alike.
struct Attribute {
  Key key = kUnwanted;
  std::string_view value;
};

// Stands for a value that is a list or a map.
inline constexpr std::string_view kCompound = "[...]";

struct Range {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

// Only one with a wanted attribute is passed on.
struct Event {
  std::int64_t time = 0;
  Range attributes;
};

// Times are Unix nanoseconds, and 0 where there is none.
struct Entry {
  enum class Kind : std::uint8_t {
    span,
    log,
    row,        // Any other JSON object. All that it says is in its attributes.
    scope,      // Names the instrumentation of the spans after it.
    resource,   // Of its group's spans with the same `process`, which may come before it.
    group_end,  // Ends a resource's spans, or one of Jaeger's traces.
  };

  Kind kind = Kind::span;
  bool failed = false;
  std::uint32_t line = 0;  // Within the batch. In protobuf, records are counted instead.
  Id trace;
  std::uint64_t span = 0;
  std::uint64_t parent = 0;
  std::int64_t start = 0;
  std::int64_t end = 0;
  std::string_view name;
  std::string_view process;
  Range attributes;
  Range events;
};

// A stretch of the input, in order. Its text is valid until the next batch.
struct Batch {
  std::uint32_t first_line = 1;
  std::vector<Entry> entries;
  std::vector<Attribute> attributes;
  std::vector<Event> events;
  std::vector<Attribute> event_attributes;
  std::deque<std::string> texts;  // What had to be decoded.

  [[nodiscard]] std::span<const Attribute> attributes_of(const Entry& entry) const {
    return std::span(attributes).subspan(entry.attributes.first, entry.attributes.count);
  }
  [[nodiscard]] std::span<const Event> events_of(const Entry& entry) const {
    return std::span(events).subspan(entry.events.first, entry.events.count);
  }
  [[nodiscard]] std::span<const Attribute> attributes_of(const Event& event) const {
    return std::span(event_attributes).subspan(event.attributes.first, event.attributes.count);
  }

  // Each of these takes all that has been added since the last of its kind.
  void add(Entry& entry) {
    const Entry none;
    const Entry& last = entries.empty() ? none : entries.back();
    entry.attributes = after(last.attributes, attributes.size());
    entry.events = after(last.events, events.size());
    entries.push_back(entry);
  }
  void add_event(std::int64_t time) {
    const Range added =
        after(events.empty() ? Range{} : events.back().attributes, event_attributes.size());
    if (added.count > 0) events.push_back({time, added});
  }

  void clear() {
    entries.clear();
    attributes.clear();
    events.clear();
    event_attributes.clear();
    texts.clear();
  }

 private:
  static Range after(Range last, std::size_t size) {
    const std::uint32_t first = last.first + last.count;
    return {first, static_cast<std::uint32_t>(size) - first};
  }
};

}  // namespace gputally::otlp
