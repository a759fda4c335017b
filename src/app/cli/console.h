#pragma once

#include "app/queries/usage_source.h"
#include "app/terminal/messages.h"

namespace gputally::cli {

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
