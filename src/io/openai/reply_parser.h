#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "base/core/error.h"
#include "io/openai/client.h"

namespace gputally::openai {

// Parses one HTTP reply as its bytes come. Private to this folder.
class ReplyParser {
 public:
  ReplyParser(std::function<void(Head)> on_head, std::function<void(std::string_view)> on_body);
  ReplyParser(const ReplyParser&) = delete;
  ReplyParser& operator=(const ReplyParser&) = delete;
  ~ReplyParser();

  Result<void> feed(std::string_view bytes);
  // The server closed the connection, which ends only a body that has no other end.
  Result<void> close();

  [[nodiscard]] bool started() const;
  [[nodiscard]] bool done() const;
  // Once done: whether the connection can carry another request.
  [[nodiscard]] bool reusable() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gputally::openai
