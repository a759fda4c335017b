#pragma once

#include <optional>
#include <string>

#include "io/openai/chunk.h"
#include "io/openai/client.h"
#include "io/openai/event_stream.h"
#include "optimise/loadtest/outcome.h"
#include "optimise/loadtest/request_writer.h"

namespace gputally::loadtest {

// Times one streamed reply. `age` is always the time since the request was scheduled.
class ReplyMeter {
 public:
  explicit ReplyMeter(Asked asked) : asked_(std::move(asked)) {}

  void on_head(const openai::Head& head) { head_ = head; }
  void on_body(std::string_view bytes, double age);
  void on_end(const Result<void>& how, double age);

  // Whether the outcome is settled, which may be before the connection says so.
  [[nodiscard]] bool over() const { return outcome_.kind != Outcome::Kind::unfinished; }
  // Only once.
  Outcome take_outcome(double age);

 private:
  void on_event(const openai::Event& event, double age);
  void complete();
  void fail(std::string cause, Outcome::Kind kind = Outcome::Kind::failed);
  void fail_by_status();

  Asked asked_;
  std::optional<openai::Head> head_;
  openai::EventStream events_;
  std::string text_;  // The content, if it is to be checked, or the body of an error.
  bool any_event_ = false;
  bool finished_ = false;
  double last_token_ = 0;
  std::optional<openai::Usage> usage_;
  Outcome outcome_;
};

}  // namespace gputally::loadtest
