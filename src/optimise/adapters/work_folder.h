#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "optimise/adapters/analysis.h"

namespace gputally::adapters {

// OUT.partial, which holds one file for each tensor analysed. Shards share it, a run that was
// stopped resumes from it, and the factors wait there so that memory does not grow with the model.
class WorkFolder {
 public:
  // `shared` is for shards, which may run at once, but not beside a run that writes the adapter.
  static Result<WorkFolder> open(const Path& out, std::string fingerprint, bool shared);

  // Nothing for work that is missing, damaged, or from other inputs.
  [[nodiscard]] std::optional<Spectrum> spectrum(std::size_t index) const;
  [[nodiscard]] Result<Factors> factors(std::size_t index) const;
  [[nodiscard]] Result<void> save(std::size_t index, const Analysis& analysis) const;

  // An empty folder to write the adapter in. `publish` then renames it to OUT, in one step.
  [[nodiscard]] Result<Path> start_draft() const;
  [[nodiscard]] Result<void> publish() const;
  void discard_draft() const;
  // Leaves any file that is not ours.
  void remove() const;

 private:
  WorkFolder(Path out, Path folder, std::string fingerprint, tensors::Descriptor lock)
      : out_(std::move(out)),
        folder_(std::move(folder)),
        fingerprint_(std::move(fingerprint)),
        lock_(std::move(lock)) {}

  [[nodiscard]] Path file_of(std::size_t index) const;

  Path out_;
  Path folder_;
  std::string fingerprint_;
  tensors::Descriptor lock_;
};

}  // namespace gputally::adapters
