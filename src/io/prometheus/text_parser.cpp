#include "io/prometheus/text_parser.h"

#include <fmt/core.h>

#include "base/core/text.h"
#include "io/prometheus/input.h"
#include "io/prometheus/names.h"
#include "io/prometheus/numbers.h"
#include "io/prometheus/series_text.h"

namespace gputally::prometheus {
namespace {

constexpr std::string_view kEndMark = "# EOF";

// Moves `text` to its next word. False if the last word did not end where `text` starts.
bool to_next_word(std::string_view& text) {
  const std::size_t before = text.size();
  skip_blanks(text);
  return text.empty() || text.size() < before;
}

// Removes all that comes before a sample: blanks, comments, and the seams of joined files.
void skip_to_sample(std::string_view& line, ParsedPiece& piece) {
  take(line, kByteOrderMark);
  skip_blanks(line);
  // "# EOF" needs no newline, so `cat` can put the next file's first line right behind it.
  while (take(line, kEndMark)) {
    piece.awaits_eof = false;
    if (to_next_word(line)) line = {};
    take(line, kByteOrderMark);
  }
  if (line.starts_with('#')) line = {};
}

Result<void> check_ending(std::string_view line, bool has_newline) {
  if (line.size() > kMaxLineBytes) {
    return bad_input(fmt::format("the line is longer than {} MiB", kMaxLineBytes / kMebibyte),
                     "Check that this is a file of metrics, with one sample on each line.");
  }
  if (has_newline || trimmed(line).empty() || trimmed(line) == kEndMark) return {};
  return bad_input("the file is cut short: its last line has no end",
                   std::string(kSaveAgain) + " If the line is whole, add a newline after it.");
}

}  // namespace

ParsedPiece TextParser::parse(std::string_view text) {
  forget_if_full();
  ParsedPiece piece;
  piece.samples.reserve(usual_samples_);
  while (!text.empty()) {
    ++piece.lines;
    const std::size_t newline = text.find('\n');
    const bool has_newline = newline != std::string_view::npos;
    std::string_view line = text.substr(0, newline);
    text.remove_prefix(line.size() + (has_newline ? 1 : 0));
    if (line.ends_with('\r')) line.remove_suffix(1);

    if (newline > kMaxLineBytes) [[unlikely]] {
      if (const auto ended = check_ending(line, has_newline); !ended) {
        piece.error = ended.error();
        break;
      }
    }
    if (const auto parsed = parse_line(line, piece); !parsed) {
      piece.error = parsed.error();
      break;
    }
  }
  usual_samples_ = piece.samples.size() + piece.samples.size() / 8;
  return piece;
}

Result<void> TextParser::parse_line(std::string_view line, ParsedPiece& piece) {
  Known* series = predicted(line);
  if (series == nullptr) {
    skip_to_sample(line, piece);
    if (line.empty()) return {};
    series = TRY(look_up(line));
    if (previous_ != nullptr) previous_->successor = series;
  }
  previous_ = series;
  return parse_sample(line.substr(series->text.size()), series->columns, piece);
}

Result<void> TextParser::parse_sample(std::string_view rest, Samples* columns,
                                      ParsedPiece& piece) const {
  skip_blanks(rest);
  std::string_view word = rest;
  double value = 0;
  if (!take_number(rest, value) || !to_next_word(rest)) return syntax_error("a number", word);

  Instant time = untimed_;
  // In OpenMetrics an exemplar may follow, after a '#'.
  const bool is_timed = !rest.empty() && rest.front() != '#';
  if (is_timed) {
    word = rest;
    double timestamp = 0;
    if (!take_number(rest, timestamp) || !to_next_word(rest))
      return syntax_error("a timestamp", word);
    if (!rest.empty() && rest.front() != '#') return syntax_error("the end of the line", rest);
    const std::optional<Instant> instant = to_instant(timestamp);
    if (!instant) return implausible_timestamp();
    time = *instant;
    if (is_in_seconds(timestamp)) piece.awaits_eof = true;
  }

  if (columns == nullptr) {
    ++piece.unwanted_samples;
    return {};
  }
  std::size_t& first_line = is_timed ? piece.first_timed_line : piece.first_untimed_line;
  if (first_line == 0) first_line = piece.lines;
  piece.samples.emplace_back(columns, time, value);
  return {};
}

TextParser::Known* TextParser::predicted(std::string_view line) const {
  Known* next = previous_ != nullptr ? previous_->successor : nullptr;
  // Without its closing brace, a series' text could be just the start of another's.
  const bool matches = next != nullptr && next->text.back() == '}' && line.starts_with(next->text);
  return matches ? next : nullptr;
}

Result<TextParser::Known*> TextParser::look_up(std::string_view line) {
  // The last brace closes the labels on any line without an exemplar.
  auto found = by_text_.find(line.substr(0, line.rfind('}') + 1));
  if (found != by_text_.end()) return found->second;

  std::string_view rest = line;
  SeriesName name = TRY(take_series_name(rest));
  const std::string_view text = line.substr(0, line.size() - rest.size());
  if (!text.ends_with('}') && !to_next_word(rest)) return syntax_error("'{' or a space", rest);
  found = by_text_.find(text);
  if (found != by_text_.end()) return found->second;

  Samples* columns = TRY(table_.columns_of(std::move(name)));
  Known& known = known_.emplace_back(std::string(text), columns);
  by_text_.emplace(known.text, &known);
  known_bytes_ += sizeof(Known) + text.size();
  return &known;
}

// Unwanted series count towards no limit, so they must not pile up here.
void TextParser::forget_if_full() {
  constexpr std::size_t kMaxKnownBytes = 128 * kMebibyte;
  if (known_bytes_ < kMaxKnownBytes) return;
  by_text_.clear();
  known_.clear();
  known_bytes_ = 0;
  previous_ = nullptr;
}

}  // namespace gputally::prometheus
