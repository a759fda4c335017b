#include "app/trace_input/files.h"

#include <algorithm>
#include <filesystem>

#include "base/core/text.h"
#include "io/prometheus/input.h"

namespace gputally::trace_input {
namespace {

using traces::Expecting;

// `alone` is false where other files may make up for an empty one, as after a collector's rotation.
Result<void> record_file(const std::string& path, Expecting expecting, bool alone,
                         const Calendar& calendar, traces::Recording& recording) {
  const std::string place = path == "-" ? "standard input" : printable(path);
  std::error_code unknown;
  if (std::filesystem::is_directory(path, unknown)) {
    return bad_input(place + ": is a directory", "Name the files in it, as in DIRECTORY/*.json.");
  }
  const auto opened = prometheus::Input::open(path);
  if (!opened) return std::unexpected(opened.error().at(place));
  prometheus::Input& input = **opened;
  if (input.head().starts_with("\x28\xB5\x2F\xFD")) {
    return bad_input(place + ": is compressed with Zstandard", "Pipe `zstd -dc` into -.");
  }
  if (!alone && input.head().empty() && !input.fault()) {
    recording.notices.add(traces::Notice::empty_input, [&] { return place + ": is empty."; });
    return {};
  }
  const auto bytes = [&](std::span<char> buffer) { return input.read(buffer); };
  return traces::record({place, input.head(), bytes, expecting}, calendar, recording);
}

}  // namespace

Result<void> record_files(const std::vector<std::string>& files,
                          const std::vector<std::string>& outcome_files, const Calendar& calendar,
                          traces::Recording& recording) {
  if (std::ranges::count(files, "-") + std::ranges::count(outcome_files, "-") > 1) {
    return bad_input("standard input can be read only once", "Name a file in place of one -.");
  }
  for (const std::string& path : files) {
    TRY(record_file(path, Expecting::anything, files.size() == 1, calendar, recording));
  }
  for (const std::string& path : outcome_files) {
    TRY(record_file(path, Expecting::results, true, calendar, recording));
  }
  return {};
}

Result<bool> record_bytes(std::string_view bytes, std::size_t most_bytes, Expecting expecting,
                          const Calendar& calendar, traces::Recording& recording) {
  const std::unique_ptr<prometheus::Input> input = prometheus::Input::of_bytes(bytes);
  // An empty request is a valid one.
  const std::string_view head = input->head();
  if ((head.empty() || trimmed(head) == "{}") && input->is_small() && !input->fault()) return true;
  std::size_t delivered = 0;
  const auto limited = [&](std::span<char> buffer) -> Result<std::size_t> {
    const std::size_t count = TRY(input->read(buffer));
    delivered += count;
    if (delivered > most_bytes) return bad_input("it is too large");
    return count;
  };
  Result<void> recorded =
      traces::record({"the request", input->head(), limited, expecting}, calendar, recording);
  if (delivered > most_bytes) return false;
  TRY(std::move(recorded));
  return true;
}

bool holds_traces(const std::string& path) {
  std::error_code unknown;
  if (path == "-" || !std::filesystem::is_regular_file(path, unknown)) return false;
  const auto input = prometheus::Input::open(path);
  return input && traces::is_recordable((*input)->head());
}

}  // namespace gputally::trace_input
