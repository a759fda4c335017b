#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/core/error.h"

namespace gputally::prometheus {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// The bytes of a file or of standard input ("-"), unpacked if they are gzipped. Errors leave it to
// the caller, who knows the line, to name the place.
class Input {
 public:
  static Result<std::unique_ptr<Input>> open(const std::string& path);
  // The bytes must outlive it.
  static std::unique_ptr<Input> of_bytes(std::string_view bytes);

  Input() = default;
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  virtual ~Input() = default;

  // Fills as much of `buffer` as it can, and returns 0 at the end. What came before a fault is
  // delivered first.
  Result<std::size_t> read(std::span<char> buffer);

  // The first bytes, which `read` delivers again. All of them, if `is_small`.
  [[nodiscard]] std::string_view head() const { return head_; }
  [[nodiscard]] bool is_small() const { return head_.size() < kHeadBytes; }
  // Whether a fault follows the bytes delivered so far.
  [[nodiscard]] const std::optional<Error>& fault() const { return fault_; }

  // A plain file on disk can be read by many threads at once.
  struct OnDisk {
    int descriptor = -1;
    std::size_t size = 0;
  };
  [[nodiscard]] virtual std::optional<OnDisk> on_disk() const { return std::nullopt; }

 private:
  static constexpr std::size_t kHeadBytes = 65'536;

  // Returns 0 at the end.
  virtual Result<std::size_t> read_some(std::span<char> buffer) = 0;
  std::size_t fill(std::span<char> buffer);
  void read_head();
  static std::unique_ptr<Input> unpacked(std::unique_ptr<Input> input);

  std::string head_;
  std::size_t head_delivered_ = 0;
  bool ended_ = false;
  std::optional<Error> fault_;
};

// The error for a failed system call, from errno.
std::unexpected<Error> unreadable();

// The next step after any sign that a file was cut short.
inline constexpr const char* kSaveAgain = "Save or copy the file again, and check for a full disk.";

}  // namespace gputally::prometheus
