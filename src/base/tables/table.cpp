#include "base/tables/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <system_error>
#include <utility>

#include "base/core/spelling.h"
#include "base/core/text.h"
#include "base/tables/header.h"
#include "base/tables/splitter.h"

namespace gputally::tables {
namespace {

constexpr std::string_view kByteOrderMark = "\uFEFF";

std::size_t count_filled(const Cells& cells) {
  return std::ranges::count_if(cells, [](const auto& cell) { return !trimmed(cell).empty(); });
}

bool starts_with_digit(const std::string& cell) {
  return !cell.empty() && cell[0] >= '0' && cell[0] <= '9';
}

}  // namespace

// Is given a table line by line.
class TableReader {
 public:
  TableReader(const std::string& place, const Layout& layout, RowSink sink)
      : layout_(layout), headers_(layout), sink_(std::move(sink)) {
    row_.layout_ = &layout;
    row_.place_ = place;
  }

  Result<void> add_bytes(std::string_view bytes) {
    while (!bytes.empty()) {
      if (std::exchange(after_return_, false) && bytes.starts_with('\n')) bytes.remove_prefix(1);
      const auto* const end =
          std::ranges::find_if(bytes, [](char byte) { return byte == '\n' || byte == '\r'; });
      line_.append(bytes.begin(), end);
      if (row_bytes_ + line_.size() > kMaxRowBytes) return too_long();
      if (end == bytes.end()) break;
      after_return_ = *end == '\r';
      bytes = {end + 1, bytes.end()};
      TRY(end_line());
    }
    return {};
  }

  Result<void> finish() {
    row_.unended_ = true;
    if (!line_.empty()) TRY(end_line());
    if (row_bytes_ > 0) return row_.refuse("a quote is opened and never closed", kQuoteHint);
    if (!splitter_) return no_header();
    return {};
  }

  [[nodiscard]] std::size_t lines() const { return lines_; }

 private:
  static constexpr const char* kQuoteHint =
      "Put the whole cell in quotes, and write each quote inside it twice.";

  Result<void> end_line() {
    ++lines_;
    if (row_bytes_ == 0) row_.line_ = lines_;
    if (line_.starts_with("\xFF\xFE") || line_.starts_with("\xFE\xFF")) {
      return row_.refuse("the file is UTF-16",
                         "Save it as \"CSV UTF-8\", or convert it with iconv -f UTF-16 -t UTF-8.");
    }
    if (line_.contains('\0')) {
      return row_.refuse("this is not text", "Save a workbook as CSV, and unpack an archive.");
    }
    // Files that were joined have one each.
    if (line_.starts_with(kByteOrderMark)) line_.erase(0, kByteOrderMark.size());
    TRY(splitter_ ? add_to_row() : look_for_header());
    line_.clear();
    return {};
  }

  // The header shows the delimiter, so Excel's "sep=;" says nothing new.
  Result<void> look_for_header() {
    if (trimmed(line_).empty() || line_.starts_with("sep=")) return {};
    HeaderMatch found = headers_.best_of(line_);
    if (found.whole) return use_header(std::move(found));
    if (!layout_.header.empty()) {
      TRY(use_header(headers_.match(layout_.header, likely_delimiter())));
      return add_to_row();
    }
    if (found.known > nearest_.known) {
      nearest_ = std::move(found);
      nearest_line_ = lines_;
    }
    above_.emplace(lines_, line_);
    if (above_.size() > kMaxLinesAboveHeader) return no_header();
    return {};
  }

  [[nodiscard]] char likely_delimiter() const {
    // The comma comes last, since it may be a decimal mark.
    for (const char delimiter : std::string_view("\t;|,")) {
      if (cells_of(line_, delimiter).size() == layout_.header.size()) return delimiter;
    }
    return std::ranges::max(kDelimiters, {}, [&](char one) { return cells_of(line_, one).size(); });
  }

  Result<void> use_header(HeaderMatch found) {
    const Header& header = found.header;
    if (header.width > kMaxColumns) {
      return row_.refuse(fmt::format("there are over {} columns", kMaxColumns),
                         "Save only the columns that are needed.");
    }
    if (!found.missing.empty()) return lacks(found);
    if (!found.repeated.empty() && !layout_.machine_written) {
      return row_.refuse(fmt::format("two columns are both \"{}\"", found.repeated),
                         "Remove or rename one.");
    }
    for (const auto& [number, text] : std::exchange(above_, {})) {
      row_.title_ += text + '\n';
      if (header.width < 3 || count_filled(cells_of(text, header.delimiter)) != header.width) {
        continue;
      }
      row_.line_ = number;
      return row_.refuse(fmt::format("this row stands above the header on line {}", lines_),
                         "Move the header to the top, or remove the row.");
    }
    splitter_.emplace(header.delimiter);
    row_.header_ = std::move(found.header);
    return {};
  }

  Result<void> add_to_row() {
    Cells& cells = row_.cells_;
    if (row_bytes_ == 0) cells.clear();
    const Splitter::State state = splitter_->add(line_, cells);
    if (state == Splitter::State::stray_quote) {
      return row_.refuse(fmt::format("cell {} has a stray quote", cells.size() + 1), kQuoteHint);
    }
    row_bytes_ = state == Splitter::State::row ? 0 : row_bytes_ + line_.size() + 1;
    if (row_bytes_ > 0 || count_filled(cells) == 0) return {};
    if (std::ranges::none_of(cells, starts_with_digit)) {
      HeaderMatch found = headers_.match(cells, row_.header_.delimiter);
      if (found.whole) return use_header(std::move(found));
    }
    TRY(check_width());
    return sink_(row_);
  }

  Result<void> check_width() {
    Cells& cells = row_.cells_;
    const std::size_t width = row_.header_.width;
    while (cells.size() > width && cells.back().empty()) {
      cells.pop_back();
    }
    if (cells.size() > width) {
      return row_.refuse(fmt::format("the row has {} cells for {} columns", cells.size(), width),
                         "Name every column, and put quotes around a cell that holds the "
                         "delimiter, such as a number with a comma.");
    }
    if (cells.size() < width && layout_.machine_written) {
      return row_.refuse(
          fmt::format("the row is cut short: it has {} of {} cells", cells.size(), width),
          "Remove the line if its writer was interrupted; otherwise check the columns' names.");
    }
    cells.resize(width);
    return {};
  }

  [[nodiscard]] std::unexpected<Error> lacks(const HeaderMatch& found) const {
    return row_.refuse(fmt::format("the header lacks {}", list_names(found.missing)),
                       columns_hint());
  }

  std::unexpected<Error> no_header() {
    if (above_.empty()) {
      return bad_input(row_.place_ + ": is empty", "Check that it was saved in full.");
    }
    row_.line_ = nearest_.missing.empty() ? above_.begin()->first : nearest_line_;
    if (!nearest_.missing.empty()) return lacks(nearest_);
    return row_.refuse("no header names the columns", columns_hint());
  }

  [[nodiscard]] std::string columns_hint() const {
    std::vector<std::string> names;
    names.reserve(layout_.columns.size());
    for (const Column& column : layout_.columns) {
      names.push_back(column.names.front());
    }
    return fmt::format("The columns that are read are {}.", list_names(names, names.size()));
  }

  std::unexpected<Error> too_long() {
    if (row_bytes_ == 0) row_.line_ = lines_ + 1;
    return row_.refuse("the row is over 1 MiB long",
                       "Check that this is a table, and that each quote is closed.");
  }

  const Layout& layout_;
  HeaderMatcher headers_;
  RowSink sink_;
  Row row_;
  std::optional<Splitter> splitter_;  // Once the header is found.

  std::string line_;
  std::size_t lines_ = 0;
  std::size_t row_bytes_ = 0;  // In the earlier lines of a row that is still open.
  bool after_return_ = false;

  std::map<std::size_t, std::string> above_;  // The lines before the header, by number.
  HeaderMatch nearest_;
  std::size_t nearest_line_ = 0;
};

Result<void> read_table(const ByteSource& bytes, const std::string& place, const Layout& layout,
                        const RowSink& sink) {
  TableReader reader(place, layout, sink);
  std::vector<char> buffer(65'536);
  while (true) {
    const Result<std::size_t> count = bytes(buffer);
    if (!count) {
      return std::unexpected(count.error().at(fmt::format("{}:{}", place, reader.lines() + 1)));
    }
    if (*count == 0) return reader.finish();
    TRY(reader.add_bytes({buffer.data(), *count}));
  }
}

Result<void> read_table_file(const std::string& path, const Layout& layout, const RowSink& sink) {
  const std::string place = path == "-" ? "standard input" : printable(path);
  const auto unreadable = [] {
    return bad_input("cannot be read: " + std::generic_category().message(errno),
                     "Check the path and its permissions.");
  };
  std::ifstream file(path == "-" ? "/dev/stdin" : path, std::ios::binary);
  if (!file) return std::unexpected(unreadable().error().at(place));
  const auto bytes = [&](std::span<char> buffer) -> Result<std::size_t> {
    file.read(buffer.data(), std::ssize(buffer));
    if (file.bad()) return unreadable();
    return static_cast<std::size_t>(file.gcount());
  };
  return read_table(bytes, place, layout, sink);
}

bool has_header(std::string_view start, const Layout& layout) {
  const HeaderMatcher headers(layout);
  if (start.starts_with(kByteOrderMark)) start.remove_prefix(kByteOrderMark.size());
  std::vector<std::string_view> lines = split(start, "\r\n");
  lines.resize(std::min(lines.size(), kMaxLinesAboveHeader + 1));
  return std::ranges::any_of(lines,
                             [&](std::string_view line) { return headers.best_of(line).whole; });
}

}  // namespace gputally::tables
