#include "app/agent_cli/serve.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <set>
#include <thread>

#include "account/agent/metrics.h"
#include "app/terminal/messages.h"
#include "io/listener/exposition.h"
#include "io/listener/listener.h"

namespace gputally::agent {
namespace {

using Clock = std::chrono::steady_clock;

// Every wait of a reading has a limit, and this many of them is more than any reading takes.
constexpr int kTimeoutsUntilStalled = 120;

// A container can lose its cards to a systemd reload, or keep the library of a replaced driver.
// Only a new container cures that. For a hung or lost card, a restart would cost the others' data.
bool needs_restart(const Node& node) {
  const auto has_memory = [](const nvml::Card& card) {
    return std::ranges::any_of(card.units, [](const auto& unit) { return !!unit.memory.total; });
  };
  return std::ranges::count(node.faults, "driver_error", &nvml::Fault::kind) > 0 &&
         std::ranges::none_of(node.cards, has_memory);
}

// The latest reading, between the thread that takes it and the one that serves it.
class Board {
 public:
  Board(const Service& service, Duration timeout)
      : hostname_(service.hostname),
        stale_after_(2 * service.interval + 3 * timeout),
        stalled_after_(stale_after_ + kTimeoutsUntilStalled * timeout) {}

  void post(const Node& node) {
    std::string page = to_metrics(node, hostname_);
    const std::scoped_lock lock(mutex_);
    page_ = std::move(page);
    taken_ = Clock::now();
    needs_restart_ = needs_restart(node);
  }

  listener::Response answer(const listener::Request& request) const {
    const std::scoped_lock lock(mutex_);
    const Clock::duration age = Clock::now() - taken_;
    if (request.path == "/metrics") {
      const bool fresh = !page_.empty() && age <= stale_after_;
      return {.content_type = listener::kMetricsType,
              .body = fresh ? page_ : to_metrics({.faults = {{"no_reading"}}}, hostname_)};
    }
    if (request.path == "/healthz") {
      if (needs_restart_) return {.status = 503, .body = "The driver fails on every card.\n"};
      if (age > stalled_after_) return {.status = 503, .body = "Readings have stopped.\n"};
      return {.body = "ok\n"};
    }
    if (request.path == "/readyz") {
      if (page_.empty()) return {.status = 503, .body = "There is no reading yet.\n"};
      return {.body = "ok\n"};
    }
    return {.status = 404, .body = "Try /metrics, /healthz or /readyz.\n"};
  }

 private:
  std::string hostname_;
  Duration stale_after_, stalled_after_;
  mutable std::mutex mutex_;
  std::string page_;
  Clock::time_point taken_ = Clock::now();
  bool needs_restart_ = false;
};

// Says each fault once, when it begins.
void log_changes(const Node& node, std::set<std::string>& before) {
  std::set<std::string> now;
  for (const nvml::Fault& fault : node.faults)
    now.insert(as_warning(fault));
  for (const std::string& warning : now) {
    if (!before.contains(warning)) cli::print_warning(warning);
  }
  if (now.empty() && !before.empty()) cli::print_note("Readings are complete again.");
  before = std::move(now);
}

void take_readings(const Sources& sources, Duration interval, Board& board) {
  Sensor sensor(sources);
  std::set<std::string> warnings;
  while (true) {
    const Clock::time_point began = Clock::now();
    Result<Node> node = sensor.read();
    if (!node) node = Node{.faults = {{"bad_xml", node.error().message}}};
    board.post(*node);
    log_changes(*node, warnings);
    // A pause even after a slow reading, so that the cards are not open all the time.
    std::this_thread::sleep_until(std::max(began + interval, Clock::now() + interval / 2));
  }
}

}  // namespace

Error serve(const Sources& sources, const Service& service) {
  Result<listener::Listener> listener = listener::Listener::open(service.address);
  if (!listener) return listener.error();
  cli::print_note("Serving http://" + listener->address() + "/metrics");

  Board board(service, sources.timeout);
  std::jthread follower;
  if (sources.slices) {
    follower = std::jthread([&](const std::stop_token& stop) { sources.slices->follow(stop); });
  }
  const std::jthread reader([&] { take_readings(sources, service.interval, board); });
  listener->run([&](const listener::Request& request) { return board.answer(request); });
  // There is nothing to save, a probe dies with us, and the reader may be waiting on a hung card.
  std::_Exit(0);
}

}  // namespace gputally::agent
