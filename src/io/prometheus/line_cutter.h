#pragma once

#include <array>
#include <cstddef>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/core/error.h"
#include "io/prometheus/input.h"
#include "io/prometheus/limits.h"

namespace gputally::prometheus {

// Deals an input out to threads in numbered pieces of whole lines. Only the last piece, or one
// that ends in a line beyond the limit, lacks its final newline.
class LineCutter {
 public:
  // Small enough to be still in the core's cache when it is parsed.
  static constexpr std::size_t kPieceBytes = kMebibyte / 4;

  static constexpr std::size_t kPageBytes = 4096;

  // The kernel copies into a buffer that is aligned like the file's pages up to five times faster.
  struct alignas(kPageBytes) Buffer : std::array<char, kPieceBytes + kMaxLineBytes + kPageBytes> {};

  struct Piece {
    std::size_t index = 0;
    Result<std::string_view> text;
  };

  explicit LineCutter(Input& input);

  // The next piece, held in the calling thread's own `buffer`, or nothing after the last.
  std::optional<Piece> next(Buffer& buffer);

 private:
  Result<std::string_view> read_in_order(Buffer& buffer);
  [[nodiscard]] Result<std::string_view> read_at(std::size_t offset, Buffer& buffer) const;

  Input& input_;
  std::optional<Input::OnDisk> on_disk_;
  std::mutex mutex_;
  std::size_t next_index_ = 0;
  std::string unfinished_line_;
  bool ended_ = false;
};

}  // namespace gputally::prometheus
