#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/otlp/batch.h"
#include "io/otlp/json_cursor.h"

// Walks the objects and lists that wrap an export's records, and can stop and go on between any
// two.
namespace gputally::otlp {

enum class Wrapper : std::uint8_t {
  document,
  group,  // A resource with its scopes.
  scope,
  documents,  // Lists, from here on.
  groups,
  scopes,
  spans,
  logs,
};

// A point between two values of the input.
struct JsonPosition {
  enum class After : std::uint8_t { opening, comma, value };

  std::vector<Wrapper> inside;
  After after = After::opening;
};

// How a record starts, by which later ones can be found without reading up to them.
struct Landmark {
  std::string opening;  // As in {"traceId":
  char before = 0;      // The last byte before it that is not white space.
  std::vector<Wrapper> inside;

  // The start of what looks like the text's last record.
  [[nodiscard]] std::optional<std::size_t> last_in(std::string_view text) const;
};

struct Walked {
  JsonPosition position;           // After the last whole record or bracket.
  std::size_t bytes = 0;           // Up to there,
  std::uint32_t line_ends = 0;     // as are these.
  std::optional<JsonFault> fault;  // Running out of text is none.
};

// JsonCursor's padding must follow the text. A `landmark` is set from the last span or row.
Walked walk_json(std::string_view text, JsonPosition from, const Vocabulary& vocabulary,
                 Batch& batch, std::optional<Landmark>* landmark = nullptr);

}  // namespace gputally::otlp
