#pragma once

#include <string>
#include <string_view>

#include "app/queries/usage_source.h"
#include "base/core/error.h"

// Results go to standard output or a file; everything else goes to standard error.
namespace gputally::cli {

void print_error(const Error& error);
void print_warning(std::string_view warning);
void print_note(std::string_view note);

// To standard output where `path` is empty or "-".
Result<void> write_result(const std::string& text, const std::string& path);

// Shows how much of a window has been read, on a terminal only, and wipes the line when it ends.
class Progress {
 public:
  // With an empty window it shows only the time reached.
  explicit Progress(Interval window);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(Instant done) const;
  // Listeners that show progress and print notices. They must not outlive this.
  [[nodiscard]] queries::Listeners listeners() const;

 private:
  Interval window_;
};

}  // namespace gputally::cli
