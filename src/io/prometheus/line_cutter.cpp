#include "io/prometheus/line_cutter.h"

#include <unistd.h>

#include <algorithm>

namespace gputally::prometheus {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

Result<void> read_exactly(int descriptor, std::size_t offset, std::span<char> into) {
  while (!into.empty()) {
    const ssize_t count = pread(descriptor, into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0) return unreadable();
    if (count == 0) return bad_input("the file shrank while it was being read", kSaveAgain);
    offset += static_cast<std::size_t>(count);
    into = into.subspan(static_cast<std::size_t>(count));
  }
  return {};
}

}  // namespace

LineCutter::LineCutter(Input& input)
    : input_(input), on_disk_(input.is_small() ? std::nullopt : input.on_disk()) {}

std::optional<LineCutter::Piece> LineCutter::next(Buffer& buffer) {
  std::unique_lock lock(mutex_);
  if (ended_) return std::nullopt;
  const std::size_t index = next_index_++;
  if (on_disk_) {
    ended_ = next_index_ * kPieceBytes >= on_disk_->size;
    lock.unlock();
    return Piece{index, read_at(index * kPieceBytes, buffer)};
  }
  Piece piece{index, read_in_order(buffer)};
  if (!piece.text) ended_ = true;
  return piece;
}

Result<std::string_view> LineCutter::read_in_order(Buffer& buffer) {
  const std::size_t kept = unfinished_line_.size();
  const std::size_t count = TRY(input_.read({buffer.data() + kept, kPieceBytes}));
  std::ranges::copy(unfinished_line_, buffer.begin());
  const std::string_view text(buffer.data(), kept + count);
  const std::size_t whole = text.rfind('\n') + 1;
  ended_ = count == 0 || text.size() - whole > kMaxLineBytes + 1;
  if (ended_) return text;
  unfinished_line_ = text.substr(whole);
  return text.substr(0, whole);
}

// A piece runs from the first newline at or after its offset to the one where the next begins.
Result<std::string_view> LineCutter::read_at(std::size_t offset, Buffer& buffer) const {
  const std::size_t most = std::min(on_disk_->size - offset, buffer.size());
  std::string_view text;
  std::size_t end = kNowhere;
  while (end == kNowhere && text.size() < most) {
    const std::size_t had = text.size();
    const std::size_t size = std::min(most, std::max(had, kPieceBytes) + kPageBytes);
    TRY(read_exactly(on_disk_->descriptor, offset + had, {buffer.data() + had, size - had}));
    text = {buffer.data(), size};
    end = text.find('\n', std::max(had, kPieceBytes));
  }
  if (end != kNowhere) text = text.substr(0, end + 1);
  if (offset == 0) return text;
  const std::size_t first_newline = text.find('\n');
  return first_newline == kNowhere ? std::string_view() : text.substr(first_newline + 1);
}

}  // namespace gputally::prometheus
