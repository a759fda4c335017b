#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/calendar.h"
#include "base/core/error.h"
#include "base/core/money.h"

// Reads tables as people, programs and spreadsheets save them.
namespace gputally::tables {

inline constexpr std::size_t kMaxRowBytes = std::size_t{1} << 20U;
inline constexpr std::size_t kMaxColumns = 4096;
inline constexpr std::size_t kMaxLinesAboveHeader = 50;

// Only a name's letters and digits count, in any case, and a unit in brackets may follow it.
struct Column {
  std::vector<std::string> names;  // Its own, then any aliases.
  bool required = false;
};

// What a reader looks for. Other columns are ignored.
struct Layout {
  std::vector<Column> columns;      // A Row's cells are asked for by their place in this list.
  std::vector<std::string> header;  // Stands in where the table does not start with its own.
  // A program wrote every cell of every row, so a short row was cut. People leave cells out.
  bool machine_written = false;
};

// Where a table has the layout's columns.
struct Header {
  char delimiter = ',';
  std::size_t width = 0;
  std::vector<std::optional<std::size_t>> places;  // For each column of the layout,
  std::vector<std::string> units;                  // as is this.
};

struct Quantity {
  double value = 0;
  std::string_view unit;  // What follows the number, else the header's unit, else empty.
};

// A row with anything in it. It is valid until the next one, and its errors name the cell.
class Row {
 public:
  [[nodiscard]] std::size_t line() const { return line_; }
  // Whether the table has the column.
  [[nodiscard]] bool has(std::size_t column) const { return header_.places[column].has_value(); }
  // Empty where it has not.
  [[nodiscard]] std::string_view text(std::size_t column) const;
  // What the header has in brackets after the column's name.
  [[nodiscard]] std::string_view unit(std::size_t column) const { return header_.units[column]; }
  // The lines above the table's first header, as they were written.
  [[nodiscard]] std::string_view title() const { return title_; }
  // Whether the file stops in this cell without a line end, so that more may have been meant.
  [[nodiscard]] bool stops_in(std::size_t column) const;

  // "1,234" is refused unless an earlier cell showed which mark is the decimal one.
  [[nodiscard]] Result<Quantity> quantity(std::size_t column) const;
  // For what is counted in whole units, where "1,234" and "1.234" can only be thousands.
  [[nodiscard]] Result<Quantity> whole_quantity(std::size_t column) const;
  // A quantity with nothing after it.
  [[nodiscard]] Result<double> number(std::size_t column) const;
  // A credit is "-12.00", "12.00-" or "(12.00)", with any currency sign inside or outside.
  [[nodiscard]] Result<Money> amount(std::size_t column, const Currency& currency) const;
  [[nodiscard]] Result<Instant> time(std::size_t column, const Calendar& calendar) const;

  // As in "jobs.csv:7: ..." and "jobs.csv:7: column gpus: ...".
  [[nodiscard]] std::unexpected<Error> refuse(std::string_view cause, std::string hint) const;
  [[nodiscard]] std::unexpected<Error> refuse(std::size_t column, std::string_view cause,
                                              std::string hint) const;

 private:
  friend class TableReader;

  struct Minute {
    std::string text;
    std::string zone;
    Instant start;
  };

  [[nodiscard]] Result<Quantity> read_quantity(std::size_t column, bool whole) const;
  [[nodiscard]] Result<std::string> settle_marks(std::size_t column, std::string_view digits,
                                                 bool whole) const;

  const Layout* layout_ = nullptr;
  std::string place_;
  std::string title_;
  Header header_;
  std::vector<std::string> cells_;
  std::size_t line_ = 0;
  bool unended_ = false;
  mutable char decimal_mark_ = 0;  // Once a cell has shown it.
  mutable Minute minute_;          // The last one read: a log has many rows in each.
};

// Fills some of the buffer, and returns 0 at the end.
using ByteSource = std::function<Result<std::size_t>(std::span<char> buffer)>;
using RowSink = std::function<Result<void>(const Row& row)>;

// Streams the rows under the header. The delimiter is a comma, semicolon, tab or pipe. A title,
// empty rows and repeats of the header are passed over. `place` names the table in errors.
Result<void> read_table(const ByteSource& bytes, const std::string& place, const Layout& layout,
                        const RowSink& sink);

// "-" is standard input.
Result<void> read_table_file(const std::string& path, const Layout& layout, const RowSink& sink);

// Whether the first lines of a file hold a header for the layout.
bool has_header(std::string_view start, const Layout& layout);

}  // namespace gputally::tables
