#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "io/otlp/batch.h"
#include "io/otlp/json_cursor.h"

namespace gputally::otlp {

// Reads the JSON value at the cursor into the batch. OTLP's names and Jaeger's do not clash, so
// each function takes both, and protobuf's snake_case too.
class JsonRecords {
 public:
  JsonRecords(JsonCursor& json, const Vocabulary& vocabulary, Batch& batch)
      : json_(json), vocabulary_(vocabulary), batch_(batch) {}

  void span();
  void log();
  void scope();
  void resource(std::string_view process = {});
  void processes();
  void group_end();
  // Says of a member whether its object holds records and is none itself.
  using IsWrapper = std::function<bool(std::string_view key, bool first_known)>;
  // Adds nothing, and returns false, if `is_wrapper` holds for any member.
  bool row(const IsWrapper& is_wrapper);

 private:
  using Attributes = std::vector<Attribute>;

  Entry begin(Entry::Kind kind);
  std::string_view text() { return json_.scalar().decoded(batch_.texts); }
  Id id() { return parse_id(text()); }
  std::int64_t time(std::int64_t nanoseconds_in_unit);

  bool read_common(std::string_view key, Entry& entry);
  void read_usual_members(Entry& entry);
  void read_status(Entry& entry);
  void read_references(Entry& entry, Id& parent_trace);
  void read_resource();
  void read_events();
  void read_body();
  void read_attributes(Attributes& into);
  bool read_usual_pair(Attributes& into);
  void read_pair(Attributes& into);
  JsonText any_value();
  JsonText plain_value();
  void read_column(std::string_view key, int depth);
  void keep(Key key, JsonText value, Attributes& into);

  JsonCursor& json_;
  const Vocabulary& vocabulary_;
  Batch& batch_;
  std::string path_;  // The names of the objects around a row's value, each with a dot.
};

}  // namespace gputally::otlp
