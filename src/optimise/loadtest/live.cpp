#include "optimise/loadtest/live.h"

#include <sys/resource.h>

#include <algorithm>
#include <ctime>
#include <list>

#include "optimise/loadtest/engine_metrics.h"
#include "optimise/loadtest/reply_meter.h"

namespace gputally::loadtest {
namespace {

using openai::Clock;

constexpr double kScrapeInterval = 1;

// Plays one schedule.
class Player {
 public:
  Player(Server& server, RequestWriter& writer, std::size_t most_in_flight,
         const Schedule& schedule, const Driver::Sink& sink)
      : server_(server),
        writer_(writer),
        most_in_flight_(most_in_flight),
        arrivals_(schedule.arrivals),
        sink_(sink),
        origin_(after(Clock::now(), schedule.lead_in)),
        duration_(schedule.duration) {}

  Playback play(double patience) {
    patience_ = patience;
    stop_sending_at(duration_);
    send_due();
    server_.loop().run_until(
        [&] { return server_.interrupted() || expired_ || (arrivals_.empty() && open_.empty()); });
    give_up();
    playback_.interrupted = server_.interrupted();
    return playback_;
  }

 private:
  struct Flight {
    ReplyMeter meter;
    double scheduled = 0;
    double lag = 0;
    bool held_back = false;
    bool reported = false;
    openai::Call call;
  };
  using Place = std::list<Flight>::iterator;

  [[nodiscard]] double now() const { return seconds_since(origin_); }

  void stop_sending_at(double time) {
    deadline_.at(after(origin_, time + patience_), [this] { expired_ = true; });
  }

  // A few at a time, so that a sender that is behind still reads its replies.
  void send_due() {
    constexpr int kMostAtOnce = 16;
    for (int sent = 0; !arrivals_.empty(); ++sent) {
      full_ = open_.size() >= most_in_flight_;
      if (full_) return;
      if (sent == kMostAtOnce || arrivals_.front().time > now()) {
        return next_.at(after(origin_, arrivals_.front().time), [this] { send_due(); });
      }
      send(arrivals_.front());
      arrivals_ = arrivals_.subspan(1);
    }
  }

  void send(const Arrival& arrival) {
    Written written = writer_.write(arrival.row);
    const auto flight = open_.emplace(open_.end(), ReplyMeter(std::move(written.asked)),
                                      arrival.time, now() - arrival.time, arrival.time < room_at_);
    playback_.peak_in_flight = std::max<std::int64_t>(playback_.peak_in_flight, std::ssize(open_));
    const auto on_head = [flight](const openai::Head& head) { flight->meter.on_head(head); };
    const auto on_body = [this, flight](std::string_view bytes) {
      flight->meter.on_body(bytes, now() - flight->scheduled);
      if (flight->meter.over() && !flight->reported) settle_early(flight);
    };
    const auto on_end = [this, flight](const Result<void>& how) {
      if (flight->reported) return static_cast<void>(closing_.erase(flight));
      flight->meter.on_end(how, now() - flight->scheduled);
      report(*flight);
      open_.erase(flight);
      make_room();
    };
    flight->call = server_.send(std::move(written.json), {on_head, on_body, on_end});
  }

  // A completed reply is read to the end of its body, so that its connection can be kept.
  void settle_early(Place flight) {
    if (report(*flight) == Outcome::Kind::completed) {
      closing_.splice(closing_.end(), open_, flight);
    } else {
      flight->call.cancel();
      open_.erase(flight);
    }
    // A server that never ends its bodies must not use up our descriptors.
    constexpr std::size_t kMostClosing = 64;
    if (closing_.size() > kMostClosing) {
      closing_.front().call.cancel();
      closing_.pop_front();
    }
    make_room();
  }

  void make_room() {
    if (!full_) return;
    room_at_ = now();
    send_due();
  }

  Outcome::Kind report(Flight& flight) {
    flight.reported = true;
    Outcome outcome = flight.meter.take_outcome(now() - flight.scheduled);
    outcome.scheduled = flight.scheduled;
    outcome.lag = flight.lag;
    outcome.held_back = flight.held_back;
    if (!outcome.cause.empty()) outcome.cause = server_.without_secrets(outcome.cause);
    const Outcome::Kind kind = outcome.kind;
    if (!sink_(std::move(outcome)) && !expired_ && !playback_.stopped_at && now() < duration_) {
      stop_early();
    }
    return kind;
  }

  // Requests that are due already still count.
  void stop_early() {
    playback_.stopped_at = now();
    const auto later = std::ranges::upper_bound(arrivals_, now(), {}, &Arrival::time);
    arrivals_ = {arrivals_.begin(), later};
    stop_sending_at(now());
  }

  void give_up() {
    expired_ = true;
    for (const Flight& flight : closing_) {
      flight.call.cancel();
    }
    for (Flight& flight : open_) {
      flight.call.cancel();
      report(flight);
    }
    for (const Arrival& arrival : arrivals_) {
      Flight unsent{ReplyMeter({}), arrival.time, now() - arrival.time, full_};
      report(unsent);
    }
  }

  Server& server_;
  RequestWriter& writer_;
  std::size_t most_in_flight_;
  std::span<const Arrival> arrivals_;  // Those not sent yet.
  const Driver::Sink& sink_;
  Clock::time_point origin_;
  double duration_;
  double patience_ = 0;

  openai::Timer next_{server_.loop()};
  openai::Timer deadline_{server_.loop()};
  std::list<Flight> open_;
  std::list<Flight> closing_;
  bool full_ = false;
  double room_at_ = -std::numeric_limits<double>::infinity();  // When a full house last made room.
  bool expired_ = false;
  Playback playback_;
};

// Reads the server's settings, and its metrics for as long as it lives.
class Watch {
 public:
  explicit Watch(Server& server) : server_(server), settings_(server.read_settings()) {
    metrics_.add(server_.scrape_now());
    scrape_later();
  }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() { call_.cancel(); }

  ServerRecord finish() {
    call_.cancel();
    metrics_.add(server_.scrape_now());
    ServerRecord record = metrics_.record();
    record.settings.merge(settings_);
    return record;
  }

 private:
  void scrape_later() {
    timer_.at(after(Clock::now(), kScrapeInterval), [this] {
      call_.cancel();
      call_ = server_.scrape([this](std::string_view text) { metrics_.add(text); });
      scrape_later();
    });
  }

  Server& server_;
  std::map<std::string, std::string> settings_;
  EngineMetrics metrics_;
  openai::Timer timer_{server_.loop()};
  openai::Call call_;
};

class LiveDriver : public Driver {
 public:
  LiveDriver(Server& server, const Mix& mix, std::size_t most_in_flight)
      : server_(server),
        writer_(mix, server.dialect(), std::random_device()()),
        most_in_flight_(most_in_flight) {}

  [[nodiscard]] double elapsed() const override { return server_.elapsed(); }

  Playback play(const Schedule& schedule, double patience, const Sink& sink) override {
    std::optional<Watch> watch;
    if (schedule.duration > 0) watch.emplace(server_);
    const Clock::time_point began = Clock::now();
    const std::clock_t cpu_before = std::clock();
    patience = std::min(patience, server_.time_left() - schedule.lead_in - schedule.duration);
    Playback playback = Player(server_, writer_, most_in_flight_, schedule, sink).play(patience);
    playback.cpu =
        static_cast<double>(std::clock() - cpu_before) / CLOCKS_PER_SEC / seconds_since(began);
    if (watch) playback.server = watch->finish();
    return playback;
  }

 private:
  Server& server_;
  RequestWriter writer_;
  std::size_t most_in_flight_;
};

// Each stream takes a descriptor, and the usual soft limit is 1,024.
std::size_t room_for_streams() {
  constexpr rlim_t kOtherDescriptors = 96;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::max(limit.rlim_cur, kOtherDescriptors + 1) - kOtherDescriptors;
}

}  // namespace

Result<Run> run_live(const Test& test, const Observer& observer) {
  const std::unique_ptr<Server> server = TRY(Server::open(test.target, test.settings.time_limit));
  const openai::Address& address = test.target.address;
  Run run{.tool = "gputally",
          .url = address.url(address.completions_path()),
          .model = server->dialect().model,
          .workload = test.workload,
          .notes = server->notes()};
  LiveDriver driver(*server, test.mix, std::min(test.most_in_flight, room_for_streams()));
  return conduct(std::move(run), driver, test.settings, observer);
}

}  // namespace gputally::loadtest
