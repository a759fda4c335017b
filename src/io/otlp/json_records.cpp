#include "io/otlp/json_records.h"

#include <charconv>

#include "base/core/text.h"

namespace gputally::otlp {
namespace {

constexpr std::int64_t kMicrosecond = 1000;
constexpr int kDeepestColumn = 3;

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
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), count);
  if (!digits.empty() && (end != digits.end() || error != std::errc())) {
    const double number = parse_number(digits).value_or(-1);
    count =
        number >= 0 && number < static_cast<double>(most) ? static_cast<std::int64_t>(number) : -1;
  }
  if (count < 0 || count > most) json_.fail("this is not a time between 1970 and 2116");
  return count * nanoseconds_in_unit;
}

void JsonRecords::keep(Key key, JsonText value, Attributes& into) {
  if (key == kUnwanted || value.raw.empty()) return;
  into.push_back({key, value.decoded(batch_.texts)});
}

JsonText JsonRecords::plain_value() {
  const char first = json_.peek();
  if (first != '{' && first != '[') return json_.scalar();
  json_.skip();
  return {kCompound};
}

// As in {"intValue": "25"}. Jaeger's values are bare.
JsonText JsonRecords::any_value() {
  if (json_.peek() != '{') return plain_value();
  JsonText value;
  json_.members([&](std::string_view /*type*/) { value = plain_value(); });
  return value;
}

void JsonRecords::read_pair(Attributes& into) {
  // Most of any export is pairs in just this form, so their names are not scanned for.
  const JsonCursor start = json_;
  json_.peek();
  if (json_.take_exactly(R"({"key":)")) {
    const Key key = vocabulary_.find(json_.string().raw);
    if ((json_.take_exactly(R"(,"value":{)") || json_.take_exactly(R"(, "value": {)")) &&
        (json_.take_exactly(R"("stringValue":)") || json_.take_exactly(R"("intValue":)"))) {
      const JsonText value = json_.scalar();
      if (json_.take_exactly("}}")) return keep(key, value, into);
    }
    json_ = start;
  }

  Key key = kUnwanted;
  JsonText value;
  json_.members([&](std::string_view name) {
    if (name == "key") {
      key = vocabulary_.find(text());
    } else if (name == "value") {
      value = any_value();
    } else {
      json_.skip();
    }
  });
  keep(key, value, into);
}

// A list of pairs, or a map as the SDKs' console exporters write it.
void JsonRecords::read_attributes(Attributes& into) {
  if (json_.peek() != '{') return json_.elements([&] { read_pair(into); });
  json_.members([&](std::string_view name) { keep(vocabulary_.find(name), any_value(), into); });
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

void JsonRecords::span() {
  Entry entry = begin(Entry::Kind::span);
  std::int64_t duration = 0;
  Id parent_trace;
  json_.members([&](std::string_view key) {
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

void JsonRecords::read_resource() {
  json_.members([&](std::string_view key) {
    if (key == "attributes" || key == "tags") {
      read_attributes(batch_.attributes);
    } else if (key == "serviceName") {
      keep(vocabulary_.find("service.name"), json_.scalar(), batch_.attributes);
    } else {
      json_.skip();
    }
  });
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

// {"usage": {"input_tokens": 5}} is the column usage.input_tokens.
void JsonRecords::read_column(std::string_view key, int depth) {
  const std::size_t outer = path_.size();
  if (json_.peek() == '{' && depth < kDeepestColumn) {
    path_.append(key) += '.';
    json_.members([&](std::string_view inner) { read_column(inner, depth + 1); });
  } else {
    const Key column = vocabulary_.find_column(depth == 0 ? key : path_.append(key));
    keep(column, plain_value(), batch_.attributes);
  }
  path_.resize(outer);
}

bool JsonRecords::row(const IsWrapper& is_wrapper) {
  const JsonCursor start = json_;
  const std::size_t attributes = batch_.attributes.size();
  Entry entry = begin(Entry::Kind::row);
  json_.expect('{', "an object should start here");
  for (bool more = json_.peek() != '}'; more; more = json_.take(',')) {
    const std::string_view key = json_.key();
    if (is_wrapper(key, batch_.attributes.size() == attributes)) {
      json_ = start;
      batch_.attributes.resize(attributes);
      return false;
    }
    const char first = json_.peek();
    if (key == "attributes" && (first == '{' || first == '[')) {
      read_attributes(batch_.attributes);
    } else if (key == "resource" && first == '{') {
      read_resource();
    } else if (key == "events" && first == '[') {
      read_events();
    } else {
      read_column(key, 0);
    }
  }
  json_.expect('}', "a comma or } should come here");
  batch_.add(entry);
  return true;
}

}  // namespace gputally::otlp
