#include "io/prometheus/files.h"

#include <cstdint>

#include "base/core/text.h"
#include "io/prometheus/input.h"
#include "io/prometheus/json_file.h"
#include "io/prometheus/json_reply.h"
#include "io/prometheus/names.h"
#include "io/prometheus/series_table.h"
#include "io/prometheus/text_reader.h"

namespace gputally::prometheus {
namespace {

enum class Format : std::uint8_t { text, json };

// A sample with a quoted name, {"a.metric"} 1, starts with a brace too.
bool starts_like_json(std::string_view text) {
  if (text.starts_with('[')) return true;
  if (!take(text, "{")) return false;
  text = trimmed(text);
  if (!take(text, "\"")) return take_identifier(text).empty();
  const std::string_view after_name = trimmed(text.substr(text.find('"') + 1));
  return after_name.find_first_of(",}=") != 0;
}

Result<Format> format_of(const Input& input) {
  std::string_view head = input.head();
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) {
    return bad_input("is UTF-16, as PowerShell's > writes it",
                     "Save it with curl -o, or convert it with iconv -f UTF-16 -t UTF-8.");
  }
  constexpr std::size_t kMagicBytes = 512;
  if (head.substr(0, kMagicBytes).contains('\0')) {
    return bad_input("is not text", "Unpack it first: of compressed files, only gzip is read.");
  }
  take(head, kByteOrderMark);
  head = trimmed(head);
  if (head.empty() && input.is_small() && !input.fault()) {
    return bad_input("is empty", "Check that the command which saved it succeeded.");
  }
  if (looks_like_html(head)) {
    return bad_input("is a web page, probably a login or error page, and not metrics",
                     "Save it again with credentials, from /metrics or /api/v1/query.");
  }
  return starts_like_json(head) ? Format::json : Format::text;
}

Result<void> read_file(const std::string& path, const FileOptions& options, SeriesTable& table,
                       TextReader& text_reader) {
  const std::string place = path == "-" ? "standard input" : printable(path);
  const auto input = Input::open(path);
  if (!input) return std::unexpected(input.error().at(place));
  const auto format = format_of(**input);
  if (!format) return std::unexpected(format.error().at(place));
  if (options.other_format && TRY(options.other_format(**input, place, table))) return {};
  if (*format == Format::json) return read_json_file(**input, place, table);
  return text_reader.read(**input, place);
}

}  // namespace

Result<SavedSeries> read_files(const std::vector<std::string>& paths, const FileOptions& options) {
  LabelFilter filter = TRY(LabelFilter::compile(options.matchers));
  SeriesTable table({options.wanted, std::move(filter), options.max_series});
  TextReader text_reader(table, options.untimed);
  for (const std::string& path : paths) {
    TRY(read_file(path, options, table, text_reader));
  }
  const Interval extent = table.extent();
  return SavedSeries{table.take_series(), extent.start, extent.end, table.unwanted_samples()};
}

}  // namespace gputally::prometheus
