#pragma once

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>
#include <string>

#include "base/core/error.h"

namespace gputally::cli {

// A temporary folder for a demo's files, which is removed with all that is in it.
class ScratchFolder {
 public:
  static Result<ScratchFolder> make() {
    std::error_code ignored;
    std::string path = std::filesystem::temp_directory_path(ignored) / "gputally-demo-XXXXXX";
    if (mkdtemp(path.data()) != nullptr) return ScratchFolder(path);
    return failure("cannot make " + path + ": " + std::strerror(errno),
                   "Set TMPDIR to a folder that you can write to.");
  }

  [[nodiscard]] const std::string& path() const { return *path_; }

 private:
  struct Remove {
    void operator()(const std::string* path) const {
      std::error_code ignored;
      std::filesystem::remove_all(*path, ignored);
      delete path;
    }
  };

  explicit ScratchFolder(const std::string& path) : path_(new std::string(path)) {}

  std::unique_ptr<const std::string, Remove> path_;
};

}  // namespace gputally::cli
