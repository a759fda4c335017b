#include "optimise/loadtest/reply_meter.h"

#include <fmt/core.h>

#include "base/core/text.h"

namespace gputally::loadtest {
namespace {

constexpr std::size_t kMostErrorBytes = 16 * 1024;
constexpr std::size_t kMostCheckedBytes = std::size_t{1} << 20U;
constexpr std::size_t kMostChunks = 1'000'000;

}  // namespace

void ReplyMeter::on_body(std::string_view bytes, double age) {
  if (over()) return;
  if (!head_->ok()) {
    text_ += bytes;
    if (text_.size() > kMostErrorBytes) fail_by_status();
    return;
  }
  const Result<void> fed =
      events_.feed(bytes, [&](const openai::Event& event) { on_event(event, age); });
  if (!fed && !over()) fail(fed.error().message);
}

void ReplyMeter::on_event(const openai::Event& event, double age) {
  if (over() || trimmed(event.data).empty() || event.name == "ping") return;
  any_event_ = true;
  if (trimmed(event.data) == openai::kEndOfStream) return complete();
  const Result<openai::Chunk> chunk = openai::read_chunk(event.data);
  if (!chunk) return fail(chunk.error().message);

  if (chunk->usage) usage_ = chunk->usage;
  finished_ = finished_ || chunk->finished;
  if (!chunk->generated) return;
  if (outcome_.timings[Metric::ttft]) {
    outcome_.gaps.push_back(age - last_token_);
  } else {
    outcome_.timings[Metric::ttft] = age;
  }
  last_token_ = age;
  if (!chunk->content.empty() && !outcome_.timings[Metric::ttfc]) {
    outcome_.timings[Metric::ttfc] = age;
  }
  if (!asked_.expectation.empty()) text_ += chunk->content;
  if (text_.size() > kMostCheckedBytes || outcome_.gaps.size() > kMostChunks) {
    fail("the reply is too long");
  }
}

void ReplyMeter::on_end(const Result<void>& how, double age) {
  if (over()) return;
  if (!head_) return fail(how.error().message, Outcome::Kind::unreachable);
  if (!head_->ok()) return fail_by_status();
  if (!how) return fail(how.error().message);
  // Some servers leave out the blank line after the last event.
  on_body("\n\n", age);
  if (over()) return;
  if (!any_event_ && head_->content_type.contains("json")) {
    return fail("the reply is not a stream", Outcome::Kind::refused);
  }
  if (outcome_.timings[Metric::ttft] && !finished_)
    return fail("the stream stopped before its end");
  complete();
}

void ReplyMeter::complete() {
  const std::optional<double> first_token = outcome_.timings[Metric::ttft];
  if (!first_token) return fail("the reply has no tokens");
  outcome_.kind = Outcome::Kind::completed;
  // Without the server's count, a chunk is taken for a token.
  outcome_.tokens_estimated = !usage_ || usage_->output_tokens == 0;
  if (outcome_.tokens_estimated) usage_ = {asked_.input_tokens, std::ssize(outcome_.gaps) + 1};
  outcome_.input_tokens = usage_->input_tokens;
  outcome_.output_tokens = usage_->output_tokens;
  outcome_.cached_tokens = usage_->cached_tokens;
  if (outcome_.output_tokens > 1) {
    outcome_.timings[Metric::tpot] =
        (last_token_ - *first_token) / static_cast<double>(outcome_.output_tokens - 1);
  }
  if (!asked_.expectation.empty()) outcome_.good = asked_.expectation.met_by(text_);
}

void ReplyMeter::fail(std::string cause, Outcome::Kind kind) {
  outcome_.kind = kind;
  outcome_.cause = std::move(cause);
}

void ReplyMeter::fail_by_status() {
  const int status = head_->status;
  const bool from_load = status >= 500 || status == 408 || status == 409 || status == 429;
  const std::string said = openai::error_message(text_);
  fail(fmt::format("HTTP {}{}{}", status, said.empty() ? "" : ": ", said),
       from_load ? Outcome::Kind::failed : Outcome::Kind::refused);
}

Outcome ReplyMeter::take_outcome(double age) {
  outcome_.timings[Metric::latency] = age;
  outcome_.resent = head_ && head_->resent;
  outcome_.repeated = asked_.repeated;
  outcome_.asked_tokens = asked_.asked_tokens;
  return std::move(outcome_);
}

}  // namespace gputally::loadtest
