#include "app/cli/console.h"

#include <fmt/core.h>

#include "base/core/calendar.h"

namespace gputally::cli {

Progress::Progress(Interval window) : window_(window) {
  show(window.start);
}

Progress::~Progress() {
  show_status("");
}

void Progress::show(Instant done) const {
  std::string line = "Reading";
  if (!window_.empty()) {
    line +=
        fmt::format(" {:.0f}%,", 100 * in_hours(done - window_.start) / in_hours(window_.length()));
  }
  show_status(fmt::format("{} up to {}", line, rfc3339(done)));
}

queries::Listeners Progress::listeners() const {
  const auto progress = [this](Instant done) {
    show(done);
    return Result<void>();
  };
  return {.progress = progress, .notice = print_warning};
}

}  // namespace gputally::cli
