#include "io/kube/exec_plugin.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <yaml-cpp/binary.h>

#include <array>
#include <csignal>
#include <map>
#include <system_error>

#include "base/core/calendar.h"
#include "io/kube/value.h"

namespace gputally::kube {
namespace {

constexpr std::size_t kMostOutputBytes = std::size_t{1} << 20U;
constexpr const char* kLogIn =
    "Log in again with its tool, and check that `kubectl version` works.";

// What KUBERNETES_EXEC_INFO tells the plug-in.
Result<std::string> exec_info(const Config& config, bool interactive) {
  std::string cluster;
  if (config.exec->wants_cluster) {
    const std::string pem = TRY(config.authority.read());
    cluster = fmt::format(
        R"(,"cluster":{{"server":{},"tls-server-name":{},"insecure-skip-tls-verify":{},)"
        R"("proxy-url":{},"certificate-authority-data":"{}"}})",
        json_string(config.server), json_string(config.tls_server_name), !config.verify_server,
        json_string(config.proxy),
        YAML::EncodeBase64(reinterpret_cast<const unsigned char*>(pem.data()), pem.size()));
  }
  return fmt::format(R"({{"apiVersion":{},"kind":"ExecCredential","spec":{{"interactive":{}{}}}}})",
                     json_string(config.exec->api_version), interactive, cluster);
}

std::vector<std::string> environment_with(const std::vector<std::string>& added) {
  std::map<std::string, std::string> by_name;
  const auto set = [&](const std::string& line) { by_name[line.substr(0, line.find('='))] = line; };
  for (char** line = environ; *line != nullptr; ++line) {
    set(*line);
  }
  std::ranges::for_each(added, set);
  std::vector<std::string> lines;
  lines.reserve(by_name.size());
  for (const auto& [name, line] : by_name) {
    lines.push_back(line);
  }
  return lines;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1, nullptr);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

// A process whose standard output we read. It is killed if it outlives this.
class Child {
 public:
  Child() = default;
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
    if (output_ >= 0) close(output_);
  }

  // Returns an errno, or 0.
  int start(std::vector<std::string> command, std::vector<std::string> environment,
            bool with_input) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
    output_ = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    if (!with_input) {
      posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    }
    pid_t pid = 0;
    const int fault = posix_spawnp(&pid, command.front().c_str(), &actions, nullptr,
                                   pointers_to(command).data(), pointers_to(environment).data());
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (fault == 0) pid_ = pid;
    return fault;
  }

  // Waits for the process and not for the pipe, which a browser that it opened may keep.
  Result<std::string> finish(Duration time_limit) {
    const auto deadline = std::chrono::steady_clock::now() + time_limit;
    std::string text;
    int status = 0;
    while (true) {
      if (pid_ > 0 && waitpid(pid_, &status, WNOHANG) != 0) pid_ = 0;
      if (!read_more(text) && pid_ == 0) break;
      if (text.size() > kMostOutputBytes) return failure("printed more than 1 MiB", kLogIn);
      if (std::chrono::steady_clock::now() > deadline) {
        return failure("did not finish in " + format_duration(time_limit), kLogIn);
      }
    }
    if (status == 0) return text;
    return failure(WIFEXITED(status) ? fmt::format("failed with status {}", WEXITSTATUS(status))
                                     : fmt::format("was ended by signal {}", WTERMSIG(status)),
                   kLogIn);
  }

 private:
  // False if nothing came in a short wait.
  bool read_more(std::string& text) {
    pollfd ready{.fd = output_, .events = POLLIN};
    if (poll(&ready, 1, 10) <= 0) return false;
    std::array<char, 16'384> block{};
    const ssize_t size = read(output_, block.data(), block.size());
    if (size > 0) text.append(block.data(), static_cast<std::size_t>(size));
    if (size == 0) close(std::exchange(output_, -1));
    return size > 0;
  }

  pid_t pid_ = 0;
  int output_ = -1;
};

Result<Credentials> credentials_in(const std::string& output) {
  const Value status = parse_object(output, "").value_or(Value())["status"];
  Credentials credentials{.token = status["token"].text(),
                          .certificate = status["clientCertificateData"].text(),
                          .key = status["clientKeyData"].text()};
  if (credentials.token.empty() && (credentials.certificate.empty() || credentials.key.empty())) {
    return failure("printed no ExecCredential with a token or a certificate and key", kLogIn);
  }
  if (const Value expiry = status["expirationTimestamp"]; expiry.exists()) {
    // Years such as 9999 do not parse, and mean never. A refusal renews the credentials anyway.
    credentials.expires = Calendar().parse_time(expiry.text()).value_or(kDistantFuture);
  }
  return credentials;
}

Result<Credentials> run(const Config& config) {
  const ExecPlugin& plugin = *config.exec;
  const bool interactive =
      plugin.interactive != ExecPlugin::Interactive::never && isatty(STDIN_FILENO) == 1;
  if (plugin.interactive == ExecPlugin::Interactive::always && !interactive) {
    return failure("needs a terminal", "Run this in one, or use a token.");
  }
  std::vector<std::string> added = plugin.environment;
  added.push_back("KUBERNETES_EXEC_INFO=" + TRY(exec_info(config, interactive)));
  Child child;
  if (const int fault = child.start(plugin.command, environment_with(added), interactive)) {
    return failure("cannot be run: " + std::generic_category().message(fault),
                   plugin.install_hint.empty() ? "Install it on the PATH." : plugin.install_hint);
  }
  return credentials_in(TRY(child.finish(plugin.time_limit)));
}

}  // namespace

Result<Credentials> run_plugin(const Config& config) {
  Result<Credentials> credentials = run(config);
  if (credentials) return credentials;
  return failure(fmt::format("{}: the credential plug-in {} {}", config.origin,
                             config.exec->command.front(), credentials.error().message),
                 credentials.error().hint);
}

}  // namespace gputally::kube
