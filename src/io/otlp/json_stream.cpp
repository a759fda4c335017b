#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>

#include "base/core/parallel.h"
#include "io/otlp/json_walk.h"
#include "io/otlp/read.h"

// The input is cut into blocks where a record seems to start, and each thread parses a block on
// that guess. Blocks are then accepted in order. If the one before did not end as guessed, the
// block is parsed again, so a wrong guess only costs time.
namespace gputally::otlp {
namespace {

// Small enough to stay in a core's cache from being read to being accepted.
constexpr std::size_t kBlockBytes = std::size_t{512} << 10U;
// Reading and accepting take turns, so more threads would only wait.
constexpr std::size_t kMostThreads = 6;

struct Block {
  std::size_t number = 0;
  std::string bytes;  // With padding after the text.
  std::string_view text;
  bool at_landmark = false;
  bool last = false;
  std::optional<Error> fault;  // Of the source, after this text.
};

class JsonStream {
 public:
  JsonStream(const ByteSource& bytes, const std::string& place, const Vocabulary& vocabulary,
             const BatchSink& sink)
      : bytes_(bytes), place_(place), vocabulary_(vocabulary), sink_(sink) {}

  Result<void> read() {
    Block block;
    Batch batch;
    // The first records show what the others look like.
    while (!landmark_ && next_block(block)) {
      TRY(accept(block, std::nullopt, batch, &landmark_));
      ++accepted_;
    }
    if (ended_) return {};
    parallel_for(std::min(core_count(), kMostThreads), [this](std::size_t /*thread*/) { work(); });
    return result_;
  }

 private:
  void work() {
    Block block;
    Batch batch;
    while (next_block(block)) {
      std::optional<Walked> guessed;
      if (block.at_landmark) {
        guessed = walk_json(block.text, {.inside = landmark_->inside}, vocabulary_, batch);
      }
      std::unique_lock lock(accepting_);
      turn_.wait(lock, [&] { return accepted_ == block.number; });
      if (result_) result_ = accept(block, std::move(guessed), batch, nullptr);
      if (!result_) ended_ = true;
      ++accepted_;
      lock.unlock();
      turn_.notify_all();
    }
  }

  bool next_block(Block& block) {
    const std::scoped_lock lock(reading_);
    if (ended_) return false;
    block.number = blocks_++;
    block.at_landmark = !carried_.empty();
    const std::size_t room = carried_.size() + kBlockBytes;
    block.bytes.resize(std::max(block.bytes.size(), room + JsonCursor::kPadding));
    std::size_t size = carried_.copy(block.bytes.data(), carried_.size());
    while (size < room && !block.last) {
      const Result<std::size_t> count = bytes_({block.bytes.data() + size, room - size});
      if (!count) block.fault = count.error();
      block.last = count.value_or(0) == 0;
      size += count.value_or(0);
    }
    if (block.last) ended_ = true;

    const std::string_view text(block.bytes.data(), size);
    const std::size_t cut =
        landmark_ && !block.last ? landmark_->last_in(text).value_or(size) : size;
    carried_ = text.substr(cut);
    block.text = text.substr(0, cut);
    std::fill_n(block.bytes.data() + cut, JsonCursor::kPadding, '\0');
    return true;
  }

  [[nodiscard]] bool is_at_landmark() const {
    return unread_.empty() && position_.inside == landmark_->inside &&
           (position_.inside.empty() || position_.after != JsonPosition::After::value);
  }

  Result<void> accept(const Block& block, std::optional<Walked> walked, Batch& batch,
                      std::optional<Landmark>* landmark) {
    std::string_view text = block.text;
    if (!walked || !is_at_landmark()) {
      const std::size_t size = unread_.append(text).size();
      text = {unread_.append(JsonCursor::kPadding, '\0').data(), size};
      walked = walk_json(text, position_, vocabulary_, batch, landmark);
    }
    batch.first_line = line_;
    TRY(sink_(batch));
    TRY(check(block, text, *walked));
    position_ = std::move(walked->position);
    line_ += walked->line_ends;
    offset_ += walked->bytes;
    unread_ = std::string(text.substr(walked->bytes));
    return {};
  }

  [[nodiscard]] Result<void> check(const Block& block, std::string_view text,
                                   const Walked& walked) const {
    const auto refuse = [&](std::size_t at, std::string_view cause, std::string hint) {
      const auto line = line_ + std::ranges::count(text.substr(0, at), '\n');
      return bad_input(fmt::format("{}:{}: byte {}: {}", place_, line, offset_ + at, cause),
                       std::move(hint));
    };
    if (walked.fault) {
      return refuse(walked.fault->at - text.data(),
                    fmt::format("cannot read this JSON: {}", walked.fault->cause),
                    "Export it again. In JSON Lines, remove a line whose writer was interrupted.");
    }
    if (block.fault) return refuse(text.size(), block.fault->message, block.fault->hint);
    if (block.last && (walked.bytes < text.size() || !walked.position.inside.empty())) {
      return refuse(text.find_last_not_of("\r\n") + 1, "the JSON is truncated: it ends too soon",
                    "Save or copy the file again, or wait until its writer has finished.");
    }
    if (text.size() - walked.bytes > kMaxRecordBytes) {
      return refuse(walked.bytes, "one record is over 64 MiB long",
                    "Check that this is an export of traces, and leave prompts out of it.");
    }
    return {};
  }

  const ByteSource& bytes_;
  const std::string& place_;
  const Vocabulary& vocabulary_;
  const BatchSink& sink_;
  std::optional<Landmark> landmark_;  // Set before any thread starts.
  std::atomic<bool> ended_ = false;

  std::mutex reading_;
  std::size_t blocks_ = 0;
  std::string carried_;  // From the last cut on.

  std::mutex accepting_;
  std::condition_variable turn_;
  std::size_t accepted_ = 0;
  Result<void> result_;
  JsonPosition position_;
  std::string unread_;  // From that position on.
  std::uint32_t line_ = 1;
  std::size_t offset_ = 0;
};

}  // namespace

Encoding encoding_of(std::string_view head) {
  // A request starts with the tag of its first field, which is also a line end. No text has the
  // tag of a second field.
  if (head.contains('\x12')) {
    if (head.starts_with('\n')) return Encoding::protobuf;
    if (head.size() > 4 && static_cast<unsigned char>(head[0]) < '\n')
      return Encoding::framed_protobuf;
  }
  if (head.starts_with("\uFEFF")) head.remove_prefix(3);
  const std::size_t first = head.find_first_not_of(" \t\r\n[");
  if (first == std::string_view::npos) return head.contains('[') ? Encoding::json : Encoding::other;
  return head[first] == '{' || head[first] == ']' ? Encoding::json : Encoding::other;
}

Result<void> read_json(const ByteSource& bytes, const std::string& place,
                       const Vocabulary& vocabulary, const BatchSink& sink) {
  return JsonStream(bytes, place, vocabulary, sink).read();
}

}  // namespace gputally::otlp
