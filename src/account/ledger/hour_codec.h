#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "account/ledger/dictionary.h"
#include "account/records/profile.h"

// One cluster's hour as two compressed protobuf messages, each a set of columns: its usage, which
// every bill reads, and its minutes, which a bill never does. docs/ledger.md lists the fields.
namespace gputally::ledger {

// What the dictionary calls a period's lines and pods.
struct HourIds {
  std::vector<Id> lines;         // One for each record.
  std::vector<Id> waiting_pods;  // One for each waiting request.
};

std::string encode_usage(const records::Period& hour, const HourIds& ids);

// Fills all of `hour` but its cluster and interval, which the caller has set, and its lines and
// pods. It reuses the records that are there, and skips readings that `detail` does not need.
// Returns false for bytes that encode_usage cannot have written.
[[nodiscard]] bool decode_usage(std::string_view packed, records::Detail detail,
                                records::Period& hour, HourIds& ids);

std::string encode_minutes(const records::Period& hour);
// Adds the minutes to the records, which decode_usage has filled.
[[nodiscard]] bool decode_minutes(std::string_view packed, records::Period& hour,
                                  records::Minutes minutes = records::Minutes::all);

}  // namespace gputally::ledger
