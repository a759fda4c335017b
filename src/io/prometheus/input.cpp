#include "io/prometheus/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <system_error>
#include <vector>

namespace gputally::prometheus {
namespace {

class FileInput final : public Input {
 public:
  FileInput(int descriptor, std::size_t size) : descriptor_(descriptor), size_(size) {}
  ~FileInput() override { close(descriptor_); }

  [[nodiscard]] std::optional<OnDisk> on_disk() const override {
    if (size_ == 0) return std::nullopt;
    return OnDisk{descriptor_, size_};
  }

 private:
  Result<std::size_t> read_some(std::span<char> buffer) override {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(descriptor_, buffer.data(), buffer.size()));
    if (count < 0) return unreadable();
    return static_cast<std::size_t>(count);
  }

  int descriptor_;
  std::size_t size_;  // 0 where the file can only be read in order.
};

class MemoryInput final : public Input {
 public:
  explicit MemoryInput(std::string_view bytes) : rest_(bytes) {}

 private:
  Result<std::size_t> read_some(std::span<char> buffer) override {
    const std::size_t count = rest_.copy(buffer.data(), buffer.size());
    rest_.remove_prefix(count);
    return count;
  }

  std::string_view rest_;
};

// zlib's own gzread would pass over anything after the last member in silence.
class GzipInput final : public Input {
 public:
  explicit GzipInput(std::unique_ptr<Input> packed) : packed_(std::move(packed)) {
    constexpr int kExpectGzipHeader = 16;
    inflateInit2(&stream_, MAX_WBITS + kExpectGzipHeader);
  }
  ~GzipInput() override { inflateEnd(&stream_); }

 private:
  Result<std::size_t> read_some(std::span<char> buffer) override {
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = static_cast<uInt>(buffer.size());
    while (stream_.avail_out == buffer.size()) {
      if (stream_.avail_in == 0) TRY(refill());
      if (stream_.avail_in == 0 && between_members_) break;
      const int status = inflate(&stream_, Z_NO_FLUSH);
      between_members_ = status == Z_STREAM_END;
      if (between_members_) {
        inflateReset(&stream_);
      } else if (status == Z_BUF_ERROR) {
        return bad_input("the gzip stream is cut short", kSaveAgain);
      } else if (status != Z_OK) {
        return bad_input("the gzip stream is damaged, or is followed by other data", kSaveAgain);
      }
    }
    return buffer.size() - stream_.avail_out;
  }

  Result<void> refill() {
    stream_.avail_in = static_cast<uInt>(TRY(packed_->read(pending_)));
    stream_.next_in = reinterpret_cast<Bytef*>(pending_.data());
    return {};
  }

  std::unique_ptr<Input> packed_;
  std::vector<char> pending_ = std::vector<char>(65'536);
  z_stream stream_{};
  bool between_members_ = false;
};

}  // namespace

std::unexpected<Error> unreadable() {
  return bad_input("cannot be read: " + std::generic_category().message(errno),
                   "Check the path and its permissions.");
}

Result<std::unique_ptr<Input>> Input::open(const std::string& path) {
  const bool is_stdin = path == "-";
  const int descriptor = is_stdin ? dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status{};
  if (descriptor < 0 || fstat(descriptor, &status) != 0) return unreadable();
  const bool seekable = !is_stdin && S_ISREG(status.st_mode);
  std::unique_ptr<Input> input =
      std::make_unique<FileInput>(descriptor, seekable ? status.st_size : 0);
  if (S_ISDIR(status.st_mode)) {
    return bad_input("is a directory", "Name the files in it, as in DIRECTORY/*.om.");
  }
  return unpacked(std::move(input));
}

std::unique_ptr<Input> Input::of_bytes(std::string_view bytes) {
  return unpacked(std::make_unique<MemoryInput>(bytes));
}

std::unique_ptr<Input> Input::unpacked(std::unique_ptr<Input> input) {
  input->read_head();
  if (input->head().starts_with("\x1f\x8b")) {
    input = std::make_unique<GzipInput>(std::move(input));
    input->read_head();
  }
  return input;
}

Result<std::size_t> Input::read(std::span<char> buffer) {
  std::size_t count = head_.copy(buffer.data(), buffer.size(), head_delivered_);
  head_delivered_ += count;
  count += fill(buffer.subspan(count));
  if (count == 0 && fault_) return std::unexpected(*fault_);
  return count;
}

std::size_t Input::fill(std::span<char> buffer) {
  std::size_t filled = 0;
  while (filled < buffer.size() && !ended_) {
    const Result<std::size_t> count = read_some(buffer.subspan(filled));
    if (!count) fault_ = count.error();
    ended_ = count.value_or(0) == 0;
    filled += count.value_or(0);
  }
  return filled;
}

void Input::read_head() {
  head_.resize(kHeadBytes);
  head_.resize(fill(head_));
}

}  // namespace gputally::prometheus
