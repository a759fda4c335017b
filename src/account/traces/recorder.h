#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "account/traces/hash_tally.h"
#include "account/traces/recording.h"
#include "base/core/calendar.h"
#include "base/core/error.h"
#include "io/otlp/batch.h"

namespace gputally::traces {

// Reads the records of one input by the conventions, and adds them to a recording.
class Recorder {
 public:
  // `calendar` is for the times in rows. Both must outlive this.
  Recorder(Recording& recording, Source source, const Calendar& calendar);

  Result<void> add(const otlp::Batch& batch);
  // Rows of tables.
  Result<void> add_call(const Fields& fields, std::uint32_t line);
  Result<void> add_result(const Fields& fields, std::uint32_t line);

 private:
  struct Resource {
    std::uint32_t origin = 0;
    Name workflow = 0;
    Name team = 0;
    bool simulated = false;
  };
  struct Minute {
    std::string text;
    Instant start;
  };

  Result<void> add_entry(const otlp::Batch& batch, const otlp::Entry& entry);
  Result<void> add_span(const Fields& fields, const otlp::Entry& entry);
  Result<void> add_usage(const Fields& fields, bool has_ids, Span& span);
  void add_names(const Fields& fields, std::string_view own_name, Span& span);
  void add_claims(const Fields& fields, otlp::Id trace, std::int64_t time);
  void add_evaluation(const Fields& fields, Claim claim);
  Resource resource_of(const Fields& fields);
  void end_group();
  Name name_of(const Fields& fields, Field field) {
    return fields.has(field) ? recording_.name(fields[field]) : 0;
  }

  // In recorder_rows.cpp.
  Result<void> add_row(const Fields& fields);
  Result<std::uint32_t> trace_in(const Fields& fields);
  Result<std::optional<bool>> verdict_of(const Fields& fields);
  Result<std::int64_t> time_in(const Fields& fields, Field field);
  Result<std::int64_t> parse_time(std::string_view text);
  std::uint64_t identity_of(const Fields& fields, const otlp::Entry& entry);

  [[nodiscard]] std::string place() const { return recording_.describe(place_); }

  Recording& recording_;
  const Calendar& calendar_;
  Place place_;
  std::uint64_t scope_ = 0;

  // A resource may follow its spans, so they get it when their group ends.
  std::size_t group_start_ = 0;
  std::vector<Name> processes_;         // Of each span since then.
  std::map<Name, Resource> resources_;  // By process.

  Minute minute_;  // The last one parsed: finding a date's form is slow.
  HashTally equal_rows_;
};

}  // namespace gputally::traces
