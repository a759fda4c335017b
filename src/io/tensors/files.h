#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/core/error.h"

// Files are read and never mapped: mapped pages count against a container's memory, and a mapped
// file that shrinks kills the process.
namespace gputally::tensors {

using Path = std::filesystem::path;

// Closes what it holds.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor();

  [[nodiscard]] int number() const { return number_; }

 private:
  int number_;
};

// A regular file, which any number of threads may read at once.
struct InputFile {
  std::string path;
  std::uint64_t size = 0;
  std::int64_t modified = 0;  // In nanoseconds since 1970.
  Descriptor descriptor;

  // Refuses a Git LFS pointer, which stands where the file should be.
  static Result<std::shared_ptr<const InputFile>> open(const Path& path);

  [[nodiscard]] Result<void> read(std::uint64_t offset, std::span<char> bytes) const;
};

Result<std::string> read_whole(const Path& path, std::uint64_t most_mib);

// Whether anything has that name, even a broken link.
bool is_present(const Path& path);

class OutputFile {
 public:
  static Result<OutputFile> create(const Path& path);

  Result<void> write(std::string_view bytes);
  // Returns once the contents would outlive a power cut.
  Result<void> finish();

 private:
  OutputFile(Path path, Descriptor descriptor)
      : path_(std::move(path)), descriptor_(std::move(descriptor)) {}

  Path path_;
  Descriptor descriptor_;
};

Result<void> write_whole(const Path& path, std::string_view text);

std::unexpected<Error> cannot_write(const Path& path, int error_number);

}  // namespace gputally::tensors
