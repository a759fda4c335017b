#include "app/terminal/messages.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>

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

// Logs and scripts get each message on one line, to search for.
void print_message(std::string_view lead, std::string_view text) {
  show_status("");
  to_stderr(on_terminal() ? render::wrap(text, lead)
                          : fmt::format("{}{}\n", lead, printable(text)));
}

// A slip of one flag must not replace years of history with a bill.
bool is_database(const std::string& path) {
  constexpr std::string_view kMagic = "SQLite format 3";
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(path, unreadable)) return false;
  std::string start(kMagic.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == kMagic;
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

void show_status(std::string_view line) {
  if (on_terminal()) to_stderr(fmt::format("\r\033[K{}", line));
}

Result<void> write_result(const std::string& text, const std::string& path) {
  const bool to_file = !path.empty() && path != "-";
  if (to_file && is_database(path)) {
    return bad_input(path + ": this is a ledger or another database, and would be lost",
                     "Give --output another name.");
  }
  std::FILE* out = to_file ? std::fopen(path.c_str(), "wb") : stdout;
  const bool written =
      out != nullptr && std::fwrite(text.data(), 1, text.size(), out) == text.size();
  const bool closed = out != nullptr && (to_file ? std::fclose(out) : std::fflush(out)) == 0;
  if (written && closed) return {};
  return failure(
      fmt::format("{}: cannot write: {}", to_file ? path : "standard output", std::strerror(errno)),
      "Check that the folder exists, may be written and has room.");
}

}  // namespace gputally::cli
