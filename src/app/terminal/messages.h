#pragma once

#include <string>
#include <string_view>

#include "base/core/error.h"

// Results go to standard output or a file; everything else goes to standard error.
namespace gputally::cli {

void print_error(const Error& error);
void print_warning(std::string_view warning);
void print_note(std::string_view note);

// On a terminal only: a line that the next one, or the next message, replaces. Empty wipes it.
void show_status(std::string_view line);

// To standard output where `path` is empty or "-".
Result<void> write_result(const std::string& text, const std::string& path);

}  // namespace gputally::cli
