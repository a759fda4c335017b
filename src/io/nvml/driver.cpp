#include "io/nvml/driver.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/core/calendar.h"
#include "io/nvml/wire.h"

namespace gputally::nvml {
namespace {

// Without persistence mode, the first call sets up every card.
constexpr int kStartingPatience = 6;
constexpr std::size_t kMostLeftovers = 32;

// The probe's pid, or minus the error number.
pid_t spawn(std::vector<std::string> arguments, int output) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments)
    pointers.push_back(argument.data());
  pointers.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, kProbeOutput);
  // What the library prints must not end up in a snapshot.
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, kProbeOutput + 1);
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, "/proc/self/exe", &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? pid : -error;
}

struct Heard {
  Step step = kStarting;
  std::string rest;  // What came after the last step.
  bool timed_out = false;
};

Heard listen(int input, Duration timeout) {
  Heard heard;
  std::array<char, 16'384> buffer{};
  while (true) {
    const Duration patience = timeout * (heard.step == kStarting ? kStartingPatience : 1);
    pollfd readable{.fd = input, .events = POLLIN};
    const int ready = poll(&readable, 1, static_cast<int>(patience.count()));
    if (ready < 0 && errno == EINTR) continue;
    heard.timed_out = ready == 0;
    const ssize_t size = ready > 0 ? read(input, buffer.data(), buffer.size()) : 0;
    if (size <= 0) return heard;
    heard.rest.append(buffer.data(), size);
    while (heard.step != kFinished && heard.rest.size() >= sizeof heard.step) {
      std::memcpy(&heard.step, heard.rest.data(), sizeof heard.step);
      heard.rest.erase(0, sizeof heard.step);
    }
  }
}

}  // namespace

struct Driver::Outcome {
  Reading reading;
  std::optional<Fault> broken;  // Why the probe gave no reading.
};

Driver::Outcome Driver::probe(const std::string& mode, const std::vector<std::uint32_t>& cards) {
  std::vector<std::string> arguments{"gputally-agent", std::string(kProbeFlag), library_, mode};
  for (const std::uint32_t card : cards)
    arguments.push_back(std::to_string(card));
  std::array<int, 2> ends{-1, -1};
  const pid_t pid = pipe2(ends.data(), O_CLOEXEC) == 0 ? spawn(arguments, ends[1]) : -errno;
  close(ends[1]);
  const Heard heard = pid > 0 ? listen(ends[0], timeout_) : Heard{};
  close(ends[0]);
  if (pid < 0) {
    return {.broken = Fault{"driver_error",
                            fmt::format("cannot start a process: {}", std::strerror(-pid))}};
  }

  // A process that is stuck in the kernel outlives even this signal, so we never wait for one.
  if (heard.timed_out) kill(pid, SIGKILL);
  leftovers_.push_back({pid, heard.timed_out ? std::optional(heard.step) : std::nullopt});

  if (heard.step == kFinished) {
    Outcome outcome;
    WireIn wire{heard.rest};
    transfer(wire, outcome.reading);
    if (!wire.cut_short) return outcome;
  }
  Fault fault = heard.timed_out ? Fault{"driver_hung", "the driver did not answer in time"}
                                : Fault{"driver_crashed", "the driver's library crashed"};
  if (heard.step >= 0) fault.card = heard.step;
  return {.broken = fault};
}

bool Driver::still_stuck(std::int32_t step) const {
  return std::ranges::any_of(leftovers_, [&](const auto& left) { return left.hung_at == step; });
}

// One at a time, so that several hung cards delay a reading no more than one does.
void Driver::retry_one_suspect() {
  if (suspects_.empty()) return;
  const Fault suspect = suspects_.front();
  suspects_.pop_front();
  const std::uint32_t card = *suspect.card;
  if (still_stuck(static_cast<std::int32_t>(card)) || probe("only", {card}).broken) {
    suspects_.push_back(suspect);
  }
}

Reading Driver::read() {
  std::erase_if(leftovers_, [](const auto& left) { return waitpid(left.pid, nullptr, WNOHANG); });
  if (still_stuck(kStarting) || leftovers_.size() > kMostLeftovers) {
    return {.faults = {{"driver_hung", "the driver did not answer in time"}}};
  }
  retry_one_suspect();
  while (true) {
    std::vector<std::uint32_t> skipped;
    skipped.reserve(suspects_.size());
    for (const Fault& suspect : suspects_)
      skipped.push_back(*suspect.card);
    Outcome outcome = probe("except", skipped);
    if (outcome.broken && outcome.broken->card) {
      suspects_.push_back(*outcome.broken);
      continue;
    }
    std::vector<Fault>& faults = outcome.reading.faults;
    if (outcome.broken) faults.push_back(*outcome.broken);
    faults.insert(faults.end(), suspects_.begin(), suspects_.end());
    return std::move(outcome.reading);
  }
}

}  // namespace gputally::nvml
