#define ZLIB_CONST
#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <fstream>
#include <span>

#include "app/demo/fleet.h"
#include "app/demo/scraper.h"
#include "base/core/parallel.h"

namespace gputally::demo {
namespace {

using prometheus::SeriesRef;

// Enough to keep the cores busy, and few enough that a month of each fits in memory as text.
constexpr std::size_t kSeriesAtOnce = 16;

std::string escaped(std::string_view value) {
  std::string text;
  for (const char letter : value) {
    if (letter == '"' || letter == '\\' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text;
}

std::string text_of(const prometheus::SeriesName& name) {
  std::string text = name.metric;
  char separator = '{';
  for (const prometheus::Label& label : name.labels) {
    text += fmt::format("{}{}=\"{}\"", separator, label.name, escaped(label.value));
    separator = ',';
  }
  return name.labels.empty() ? text : text + '}';
}

// Appends a space and the fewest digits that read back as `number`.
void append_number(std::string& text, double number) {
  std::array<char, 350> digits;  // The longest double, written without an exponent.
  const auto written =
      std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed);
  text += ' ';
  text.append(digits.begin(), written.ptr);
}

Result<std::string> lines_of(const prometheus::Series& series, Interval range) {
  const std::string name = text_of(series.name());
  prometheus::Samples samples;
  if (!series.read(range, samples)) return failure("the samples of " + name + " are damaged");

  std::string text;
  text.reserve(samples.times.size() * (name.size() + 24));
  for (std::size_t i = 0; i < samples.times.size(); ++i) {
    text += name;
    append_number(text, samples.values[i]);
    append_number(text, static_cast<double>(unix_ms(samples.times[i])) / 1000);
    text += '\n';
  }
  return text;
}

// A whole gzip member. A file may hold any number in a row, so each core can make its own.
Result<std::string> gzipped(std::string_view text) {
  constexpr int kWithGzipHeader = MAX_WBITS + 16;
  constexpr int kLevel = 3;  // The highest that skips over long matches, which most of a line is.
  z_stream stream{};
  if (deflateInit2(&stream, kLevel, Z_DEFLATED, kWithGzipHeader, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
    return failure("out of memory while compressing");
  }
  stream.next_in = reinterpret_cast<const Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());

  std::string packed;
  std::array<char, 1 << 16> block;
  for (int status = Z_OK; status == Z_OK;) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    status = deflate(&stream, Z_FINISH);
    packed.append(block.data(), block.size() - stream.avail_out);
  }
  deflateEnd(&stream);
  return packed;
}

class Writer {
 public:
  explicit Writer(const std::string& path) : path_(path), file_(path, std::ios::binary) {}

  Result<void> put_text(std::string text) { return put_bytes(TRY(encoded(std::move(text)))); }

  Result<void> put_series(std::span<const SeriesRef> batch, Interval range) {
    std::vector<Result<std::string>> parts(batch.size());
    parallel_for(batch.size(), [&](std::size_t index) {
      parts[index] = lines_of(*batch[index], range);
      if (parts[index]) parts[index] = encoded(*std::move(parts[index]));
    });
    for (Result<std::string>& part : parts) {
      const std::string bytes = TRY(std::move(part));
      TRY(put_bytes(bytes));
    }
    return {};
  }

  Result<void> close() {
    file_.close();
    return status();
  }

  [[nodiscard]] Result<void> status() const {
    if (file_) return {};
    return failure(fmt::format("cannot write {}: {}", path_, std::strerror(errno)),
                   "Check that the folder exists, is writable and has room.");
  }

 private:
  [[nodiscard]] Result<std::string> encoded(std::string text) const {
    if (path_.ends_with(".gz")) return gzipped(text);
    return text;
  }

  Result<void> put_bytes(std::string_view bytes) {
    file_ << bytes;
    return status();
  }

  std::string path_;
  std::ofstream file_;
};

std::vector<std::string_view> all_metrics() {
  std::vector<std::string_view> metrics = {kSimulatedMetric};
  std::ranges::copy(exporter_metrics(), std::back_inserter(metrics));
  std::ranges::copy(KubeState::metrics(), std::back_inserter(metrics));
  std::ranges::copy(engine_metrics(), std::back_inserter(metrics));
  return metrics;
}

// OpenMetrics names a counter's family without the suffix.
std::string type_line(std::string_view metric) {
  constexpr std::string_view kSuffix = "_total";
  if (!metric.ends_with(kSuffix)) return fmt::format("# TYPE {} gauge\n", metric);
  metric.remove_suffix(kSuffix.size());
  return fmt::format("# TYPE {} counter\n", metric);
}

}  // namespace

Result<void> write_openmetrics(const prometheus::Source& source, Interval range,
                               const std::string& path) {
  Writer writer(path);
  TRY(writer.status());
  for (const std::string_view metric : all_metrics()) {
    const std::vector<SeriesRef> series = TRY(source.fetch({{{std::string(metric)}, {}}}, range));
    if (series.empty()) continue;
    TRY(writer.put_text(type_line(metric)));
    for (std::size_t done = 0; done < series.size(); done += kSeriesAtOnce) {
      const std::size_t count = std::min(kSeriesAtOnce, series.size() - done);
      TRY(writer.put_series(std::span(series).subspan(done, count), range));
    }
  }
  TRY(writer.put_text("# EOF\n"));
  return writer.close();
}

}  // namespace gputally::demo
