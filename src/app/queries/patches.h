#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "app/queries/view.h"
#include "base/core/error.h"
#include "optimise/waste/waste.h"

// Findings as files for kubectl. Nothing here talks to a cluster.
namespace gputally::queries {

// The folder for what must wait, which `kubectl apply -f FOLDER` does not look into.
inline constexpr const char* kAfterExtraction = "after-extraction";

struct PatchFile {
  std::string name;  // Relative, and made of valid Kubernetes names only.
  std::string text;
};

struct FindingPatches {
  std::vector<PatchFile> files;        // In the order in which to apply them.
  std::vector<std::string> omissions;  // Why a change has no file.

  [[nodiscard]] std::vector<std::string> file_names() const;
};

struct PatchSet {
  std::vector<FindingPatches> findings;  // One for each of the report's, or none at all.

  [[nodiscard]] const FindingPatches& of(std::size_t finding) const;
};

PatchSet patches_for(const waste::Report& report, const ViewOptions& options);

struct WrittenPatches {
  std::size_t files = 0;
  std::vector<std::string> left_over;  // From earlier runs, and not in this plan.
};

// Makes `folder` if need be. It replaces only files that it wrote and nobody has changed since; if
// another is in the way, it refuses and writes none.
Result<WrittenPatches> write_patches(const PatchSet& patches, const std::string& folder);

}  // namespace gputally::queries
