#include "io/tensors/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace gputally::tensors {
namespace {

constexpr std::string_view kLfsPointer = "version https://git-lfs";

std::string unreadable(const std::string& path) {
  return fmt::format("{}: cannot be read: {}", path, std::strerror(errno));
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Result<std::shared_ptr<const InputFile>> InputFile::open(const Path& path) {
  // Opening a pipe would wait for a writer.
  Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (descriptor.number() < 0 || fstat(descriptor.number(), &status) != 0) {
    return bad_input(unreadable(path), "Check the path, and that the download finished.");
  }
  if (!S_ISREG(status.st_mode)) {
    return bad_input(path.string() + ": is not a regular file", "Copy the model to a folder.");
  }
  const std::int64_t modified = status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
  auto file = std::make_shared<const InputFile>(
      InputFile{path, static_cast<std::uint64_t>(status.st_size), modified, std::move(descriptor)});
  std::string start(std::min<std::uint64_t>(file->size, kLfsPointer.size()), '\0');
  TRY(file->read(0, start));
  if (start == kLfsPointer) {
    return bad_input(path.string() + ": is a Git LFS pointer, not the file itself",
                     "Run `git lfs pull` in that folder.");
  }
  return file;
}

Result<void> InputFile::read(std::uint64_t offset, std::span<char> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        pread(descriptor.number(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return failure(unreadable(path), "Check the disk, and run it again.");
    if (count == 0) {
      return failure(path + ": became shorter while it was read",
                     "Wait until nothing writes to it, and run it again.");
    }
    offset += static_cast<std::uint64_t>(count);
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
  return {};
}

Result<std::string> read_whole(const Path& path, std::uint64_t most_mib) {
  const auto file = TRY(InputFile::open(path));
  if (file->size > most_mib << 20U) {
    return bad_input(fmt::format("{}: is larger than {} MiB", file->path, most_mib),
                     "Check that it is the right file.");
  }
  std::string text(file->size, '\0');
  TRY(file->read(0, text));
  return text;
}

bool is_present(const Path& path) {
  std::error_code absent;
  return std::filesystem::exists(std::filesystem::symlink_status(path, absent));
}

std::unexpected<Error> cannot_write(const Path& path, int error_number) {
  return failure(fmt::format("{}: cannot write: {}", path.string(), std::strerror(error_number)),
                 "Check that the folder may be written and has room, then run it again.");
}

Result<OutputFile> OutputFile::create(const Path& path) {
  Descriptor descriptor(
      open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0666));
  if (descriptor.number() < 0) return cannot_write(path, errno);
  return OutputFile(path, std::move(descriptor));
}

Result<void> OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_.number(), bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return cannot_write(path_, errno);
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return {};
}

Result<void> OutputFile::finish() {
  if (fdatasync(descriptor_.number()) != 0) return cannot_write(path_, errno);
  return {};
}

Result<void> write_whole(const Path& path, std::string_view text) {
  OutputFile file = TRY(OutputFile::create(path));
  TRY(file.write(text));
  return file.finish();
}

}  // namespace gputally::tensors
