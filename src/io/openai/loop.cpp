#include "io/openai/loop.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <cstdint>

namespace gputally::openai {

namespace asio = boost::asio;
using boost::system::error_code;

struct Loop::State {
  asio::io_context context{1};
  asio::signal_set signals{context};
};

Loop::Loop() : state_(std::make_unique<State>()) {}

Loop::~Loop() = default;

void Loop::run_until(const std::function<bool()>& done) {
  state_->context.restart();
  while (!done()) {
    if (state_->context.run_one() == 0) return;
  }
}

void Loop::on_interrupt(std::function<void()> action) {
  state_->signals.add(SIGINT);
  state_->signals.add(SIGTERM);
  state_->signals.async_wait([this, action = std::move(action)](error_code cancelled, int) {
    if (cancelled) return;
    state_->signals.clear();
    action();
  });
}

asio::io_context& Loop::context() {
  return state_->context;
}

struct Timer::State {
  asio::steady_timer timer;
  // A wait that has expired cannot be cancelled, though its handler has yet to run.
  std::uint64_t setting = 0;
};

Timer::Timer(Loop& loop) : state_(std::make_shared<State>(asio::steady_timer(loop.context()))) {}

void Timer::at(Clock::time_point time, std::function<void()> action) {
  state_->timer.expires_at(time);
  state_->timer.async_wait([weak = std::weak_ptr(state_), setting = ++state_->setting,
                            action = std::move(action)](error_code) {
    if (const auto state = weak.lock(); state && state->setting == setting) action();
  });
}

}  // namespace gputally::openai
