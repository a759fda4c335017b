#include "io/otlp/json_records.h"

#include <cstring>

#include "base/core/text.h"

namespace gputally::otlp {
namespace {

constexpr std::int64_t kMicrosecond = 1000;

// False for anything but up to 19 digits. std::from_chars takes several times as long.
bool read_digits(std::string_view digits, std::int64_t& count) {
  if (digits.size() > 19) return false;
  std::uint64_t number = 0;
  for (std::uint64_t eight = 0; digits.size() >= sizeof eight; digits.remove_prefix(sizeof eight)) {
    std::memcpy(&eight, digits.data(), sizeof eight);
    eight ^= 0x3030303030303030U;
    if (((eight | (eight + 0x0606060606060606U)) & 0xF0F0F0F0F0F0F0F0U) != 0) return false;
    // Neighbours are joined into twos, fours and then all eight.
    eight = (eight * 10 + (eight >> 8U)) & 0x00FF00FF00FF00FFU;
    eight = (eight * 100 + (eight >> 16U)) & 0x0000FFFF0000FFFFU;
    number = number * 100'000'000 + ((eight * 10'000 + (eight >> 32U)) & 0xFFFFFFFFU);
  }
  for (const char digit : digits) {
    if (digit < '0' || digit > '9') return false;
    number = number * 10 + (digit - '0');
  }
  count = static_cast<std::int64_t>(number);
  return true;
}

}  // namespace

Entry JsonRecords::begin(Entry::Kind kind) {
  json_.peek();
  return {.kind = kind, .line = json_.line_ends()};
}

std::int64_t JsonRecords::time(std::int64_t nanoseconds_in_unit) {
  // Twice this still fits, for a start and a duration.
  const std::int64_t most = INT64_MAX / 2 / nanoseconds_in_unit;
  const std::string_view digits = json_.scalar().raw;
  std::int64_t count = 0;
  if (!read_digits(digits, count)) {
    const double number = parse_number(digits).value_or(-1);
    count =
        number >= 0 && number < static_cast<double>(most) ? static_cast<std::int64_t>(number) : -1;
  }
  if (count < 0 || count > most) json_.fail("this is not a time between 1970 and 2116");
  return count * nanoseconds_in_unit;
}

void JsonRecords::read_events() {
  json_.elements([&] {
    std::int64_t at = 0;
    json_.members([&](std::string_view key) {
      if (key == "attributes" || key == "fields") {
        read_attributes(batch_.event_attributes);
      } else if (key == "timeUnixNano" || key == "time_unix_nano") {
        at = time(1);
      } else if (key == "timestamp" && json_.peek() != '"') {
        at = time(kMicrosecond);
      } else {
        json_.skip();
      }
    });
    batch_.add_event(at);
  });
}

void JsonRecords::read_status(Entry& entry) {
  json_.members([&](std::string_view key) {
    if (key != "code") return json_.skip();
    const std::string_view code = json_.scalar().raw;
    entry.failed = code == "2" || code.ends_with("ERROR");
  });
}

// Jaeger lists a span's links beside its parent.
void JsonRecords::read_references(Entry& entry, Id& parent_trace) {
  json_.elements([&] {
    Entry named;
    bool is_parent = false;
    json_.members([&](std::string_view key) {
      if (key == "refType") {
        is_parent = text() == "CHILD_OF";
      } else if (!read_common(key, named)) {
        json_.skip();
      }
    });
    if (entry.parent != 0 && !is_parent) return;
    entry.parent = named.span;
    parent_trace = named.trace;
  });
}

bool JsonRecords::read_common(std::string_view key, Entry& entry) {
  if (key == "traceId" || key == "traceID" || key == "trace_id") {
    entry.trace = id();
  } else if (key == "spanId" || key == "spanID" || key == "span_id") {
    entry.span = id().low;
  } else if (key == "attributes" || key == "tags") {
    read_attributes(batch_.attributes);
  } else {
    return false;
  }
  return true;
}

// From the trace's id on, for as long as they come in protobuf's order.
void JsonRecords::read_usual_members(Entry& entry) {
  entry.trace = id();
  if (json_.take_member(R"("spanId":)")) entry.span = id().low;
  if (json_.take_member(R"("parentSpanId":)")) entry.parent = id().low;
  if (json_.take_member(R"("flags":)")) json_.skip();
  if (json_.take_member(R"("name":)")) entry.name = text();
  if (json_.take_member(R"("kind":)")) json_.skip();
  if (json_.take_member(R"("startTimeUnixNano":)")) entry.start = time(1);
  if (json_.take_member(R"("endTimeUnixNano":)")) entry.end = time(1);
  if (json_.take_member(R"("attributes":)")) read_attributes(batch_.attributes);
  if (json_.take_member(R"("status":)")) read_status(entry);
}

void JsonRecords::span() {
  Entry entry = begin(Entry::Kind::span);
  std::int64_t duration = 0;
  Id parent_trace;
  json_.members([&](std::string_view key) {
    if (key == "traceId") return read_usual_members(entry);
    if (read_common(key, entry)) return;
    if (key == "parentSpanId" || key == "parentSpanID" || key == "parent_span_id") {
      entry.parent = id().low;
    } else if (key == "name" || key == "operationName") {
      entry.name = text();
    } else if (key == "startTimeUnixNano" || key == "start_time_unix_nano") {
      entry.start = time(1);
    } else if (key == "endTimeUnixNano" || key == "end_time_unix_nano") {
      entry.end = time(1);
    } else if (key == "status") {
      read_status(entry);
    } else if (key == "events" || key == "logs") {
      read_events();
    } else if (key == "startTime") {
      entry.start = time(kMicrosecond);
    } else if (key == "duration") {
      duration = time(kMicrosecond);
    } else if (key == "references") {
      read_references(entry, parent_trace);
    } else if (key == "processID") {
      entry.process = text();
    } else if (key == "process") {
      read_resource();
    } else {
      json_.skip();
    }
  });
  if (entry.end == 0) entry.end = entry.start + duration;
  if (parent_trace != Id{} && parent_trace != entry.trace) entry.parent = 0;
  batch_.add(entry);
}

// An event's fields may be the members of its body.
void JsonRecords::read_body() {
  if (json_.peek() != '{') return json_.skip();
  json_.members([&](std::string_view type) {
    if (type != "kvlistValue" && type != "kvlist_value") return json_.skip();
    json_.members([&](std::string_view /*values*/) { read_attributes(batch_.attributes); });
  });
}

void JsonRecords::log() {
  Entry entry = begin(Entry::Kind::log);
  std::int64_t observed = 0;
  json_.members([&](std::string_view key) {
    if (read_common(key, entry)) return;
    if (key == "timeUnixNano" || key == "time_unix_nano") {
      entry.start = time(1);
    } else if (key == "observedTimeUnixNano" || key == "observed_time_unix_nano") {
      observed = time(1);
    } else if (key == "body") {
      read_body();
    } else {
      json_.skip();
    }
  });
  if (entry.start == 0) entry.start = observed;
  batch_.add(entry);
}

void JsonRecords::scope() {
  Entry entry = begin(Entry::Kind::scope);
  json_.members([&](std::string_view key) {
    if (key != "name") return json_.skip();
    entry.name = text();
  });
  batch_.add(entry);
}

void JsonRecords::resource(std::string_view process) {
  Entry entry = begin(Entry::Kind::resource);
  entry.process = process;
  read_resource();
  batch_.add(entry);
}

void JsonRecords::processes() {
  json_.members([&](std::string_view process) { resource(process); });
}

void JsonRecords::group_end() {
  Entry entry{.kind = Entry::Kind::group_end};
  batch_.add(entry);
}

}  // namespace gputally::otlp
