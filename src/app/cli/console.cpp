#include "app/cli/console.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/core/calendar.h"
#include "base/core/text.h"
#include "base/render/layout.h"

namespace gputally::cli {
namespace {

bool on_terminal() {
  return isatty(STDERR_FILENO) == 1;
}

void to_stderr(const std::string& text) {
  std::fputs(text.c_str(), stderr);
}

void wipe_progress() {
  if (on_terminal()) to_stderr("\r\033[K");
}

// Logs and scripts get each message on one line, to search for.
void print_message(std::string_view lead, std::string_view text) {
  wipe_progress();
  to_stderr(on_terminal() ? render::wrap(text, lead)
                          : fmt::format("{}{}\n", lead, printable(text)));
}

}  // namespace

void print_error(const Error& error) {
  print_message("error: ", error.message);
  if (!error.hint.empty()) print_message("       ", error.hint);
}

void print_warning(std::string_view warning) {
  print_message("warning: ", warning);
}

void print_note(std::string_view note) {
  print_message("", note);
}

Result<void> write_result(const std::string& text, const std::string& path) {
  const bool to_file = !path.empty() && path != "-";
  std::FILE* out = to_file ? std::fopen(path.c_str(), "wb") : stdout;
  const bool written =
      out != nullptr && std::fwrite(text.data(), 1, text.size(), out) == text.size();
  const bool closed = out != nullptr && (to_file ? std::fclose(out) : std::fflush(out)) == 0;
  if (written && closed) return {};
  return failure(
      fmt::format("{}: cannot write: {}", to_file ? path : "standard output", std::strerror(errno)),
      "Check that the folder exists, may be written and has room.");
}

Progress::Progress(Interval window) : window_(window) {
  show(window.start);
}

Progress::~Progress() {
  wipe_progress();
}

void Progress::show(Instant done) const {
  if (!on_terminal()) return;
  std::string line = "Reading";
  if (!window_.empty()) {
    line +=
        fmt::format(" {:.0f}%,", 100 * in_hours(done - window_.start) / in_hours(window_.length()));
  }
  to_stderr(fmt::format("\r\033[K{} up to {}", line, rfc3339(done)));
}

queries::Listeners Progress::listeners() const {
  const auto progress = [this](Instant done) {
    show(done);
    return Result<void>();
  };
  return {.progress = progress, .notice = print_warning};
}

}  // namespace gputally::cli
