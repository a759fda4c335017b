#include "io/prometheus/text_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "base/core/parallel.h"

namespace gputally::prometheus {
namespace {

// Beyond this, threads only wait for the one that is adding samples to the table.
constexpr std::size_t kMaxWorkers = 8;

// Adds pieces to the table in the file's order, whichever is parsed first. Columns then need no
// sorting, and the error reported is the file's first, with its true line.
class Assembler {
 public:
  Assembler(SeriesTable& table, const std::string& place) : table_(table), place_(place) {}

  // Returns false once the file is known to be bad.
  bool add(std::size_t index, ParsedPiece piece) {
    const std::scoped_lock lock(mutex_);
    any_error_ = any_error_ || piece.error;
    waiting_.emplace(index, std::move(piece));
    while (outcome_ && waiting_.contains(next_index_)) {
      outcome_ = append(waiting_.extract(next_index_++).mapped());
    }
    return outcome_ && !any_error_;
  }

  [[nodiscard]] Result<void> finish() const {
    if (!outcome_ || !awaits_eof_) return outcome_;
    const auto cut = bad_input(
        "the file is cut short: its timestamps are in seconds, as in OpenMetrics, but the final "
        "'# EOF' is missing",
        std::string(kSaveAgain) + " If it is whole, add the line '# EOF' at its end.");
    return at_line(0, cut.error());
  }

 private:
  Result<void> append(const ParsedPiece& piece) {
    const std::size_t timed = piece.first_timed_line;
    const std::size_t untimed = piece.first_untimed_line;
    for (const std::size_t line : {std::min(timed, untimed), std::max(timed, untimed)}) {
      if (line == 0) continue;
      const auto noted = table_.note_timing(line == timed);
      if (!noted) return at_line(line, noted.error());
    }
    if (piece.error) return at_line(piece.lines, *piece.error);

    for (const ParsedPiece::Sample& sample : piece.samples) {
      sample.columns->times.push_back(sample.time);
      sample.columns->values.push_back(sample.value);
    }
    table_.note_unwanted(piece.unwanted_samples);
    awaits_eof_ = piece.awaits_eof.value_or(awaits_eof_);
    lines_ += piece.lines;
    return {};
  }

  [[nodiscard]] std::unexpected<Error> at_line(std::size_t line, const Error& error) const {
    return std::unexpected(error.at(fmt::format("{}:{}", place_, lines_ + line)));
  }

  SeriesTable& table_;
  const std::string& place_;
  std::mutex mutex_;
  std::map<std::size_t, ParsedPiece> waiting_;
  std::size_t next_index_ = 0;
  std::size_t lines_ = 0;
  bool awaits_eof_ = false;
  bool any_error_ = false;
  Result<void> outcome_;
};

}  // namespace

TextReader::TextReader(SeriesTable& table, Instant untimed) : table_(table) {
  for (std::size_t count = std::min(core_count(), kMaxWorkers); count > 0; --count) {
    workers_.emplace_back(TextParser(table, untimed),
                          std::make_unique_for_overwrite<LineCutter::Buffer>());
  }
}

Result<void> TextReader::read(Input& input, const std::string& place) {
  LineCutter cutter(input);
  Assembler assembler(table_, place);
  parallel_for(input.is_small() ? 1 : workers_.size(), [&](std::size_t index) {
    Worker& worker = workers_[index];
    while (const auto piece = cutter.next(*worker.buffer)) {
      ParsedPiece parsed = piece->text ? worker.parser.parse(*piece->text)
                                       : ParsedPiece{.lines = 1, .error = piece->text.error()};
      if (!assembler.add(piece->index, std::move(parsed))) break;
    }
  });
  return assembler.finish();
}

}  // namespace gputally::prometheus
