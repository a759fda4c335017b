#include "account/agent/host.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/core/text.h"

namespace gputally::agent {
namespace {

constexpr std::size_t kMostFileBytes = std::size_t{256} << 10U;
constexpr std::size_t kContainerIdDigits = 64;
// The kernel gives the first PID namespace this fixed number.
constexpr std::string_view kHostPidNamespace = "pid:[4026531836]";

bool is_hex(std::string_view text) {
  return text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// "podUID", or systemd's "kubepods-burstable-podUID.slice". The word "kubepods" is no guide: from
// inside a cgroup namespace, a neighbour's path is "/../../podUID/ID".
std::string pod_uid_in(std::string_view part) {
  if (part.ends_with(".slice")) part.remove_suffix(6);
  const std::size_t mark = part.rfind("pod");
  if (mark == std::string_view::npos || (mark > 0 && part[mark - 1] != '-')) return {};
  std::string uid(part.substr(mark + 3));
  std::ranges::replace(uid, '_', '-');
  std::string digits = uid;
  const std::size_t dashes = std::erase(digits, '-');
  // A static pod's has no dashes.
  return digits.size() == 32 && is_hex(digits) && (dashes == 4 || dashes == 0) ? uid : "";
}

// "ID", "crio-ID" or "cri-containerd-ID.scope".
std::string_view container_id_in(std::string_view part) {
  if (part.ends_with(".scope")) part.remove_suffix(6);
  const std::string_view id = part.substr(part.rfind('-') + 1);
  return id.size() == kContainerIdDigits && is_hex(id) ? id : "";
}

// The outermost pod counts, because a pod can name the cgroups inside its own as it likes.
Owner owner_of_path(std::string_view path) {
  Owner owner;
  for (const std::string_view part : split(path, "/:")) {
    if (owner.pod_uid.empty()) {
      owner.pod_uid = pod_uid_in(part);
      // What came before the pod was the node, where nodes are containers.
      if (!owner.pod_uid.empty()) owner.container_id.clear();
    }
    if (owner.container_id.empty()) owner.container_id = container_id_in(part);
  }
  return owner;
}

// Empty if it cannot be read.
std::string contents(const std::string& path) {
  std::string text;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return text;
  std::array<char, 4096> buffer{};
  ssize_t size = 0;
  while (text.size() < kMostFileBytes && (size = read(file, buffer.data(), buffer.size())) > 0) {
    text.append(buffer.data(), size);
  }
  close(file);
  return size == 0 ? text : "";
}

}  // namespace

std::optional<Owner> owner_in_cgroups(std::string_view text) {
  std::optional<Owner> best;
  for (const std::string_view line : split(text, "\r\n")) {
    const std::size_t path = line.find(":/");
    if (path == std::string_view::npos || line.find(':') == path) continue;
    Owner owner = owner_of_path(line.substr(path));
    if (!owner.pod_uid.empty()) return owner;
    if (!best || best->container_id.empty()) best = std::move(owner);
  }
  return best;
}

std::optional<double> start_in_stat(std::string_view text) {
  // The second field is the program's name in brackets, and may hold anything.
  constexpr std::size_t kStartAfterName = 19;
  const std::vector<std::string_view> fields = split(text.substr(text.rfind(')') + 1), " \n");
  if (fields.size() <= kStartAfterName) return std::nullopt;
  const auto ticks = parse_number(fields[kStartAfterName]);
  if (!ticks) return std::nullopt;
  return *ticks / static_cast<double>(sysconf(_SC_CLK_TCK));
}

bool Host::hides_pids() const {
  std::array<char, 64> target{};
  const std::string link = root_ + "/proc/self/ns/pid";
  return readlink(link.c_str(), target.data(), target.size() - 1) > 0 &&
         target.data() != kHostPidNamespace;
}

std::optional<double> Host::uptime() const {
  const std::string text = contents(root_ + "/proc/uptime");
  return parse_number(std::string_view(text).substr(0, text.find(' ')));
}

std::optional<Owner> Host::owner(std::uint32_t pid, std::optional<double> listed_at) const {
  const std::string folder = fmt::format("{}/proc/{}/", root_, pid);
  std::optional<Owner> owner = owner_in_cgroups(contents(folder + "cgroup"));
  // Read second, so that an old start shows that the cgroups were the old process's too.
  if (owner && listed_at && start_in_stat(contents(folder + "stat")) > listed_at) owner.reset();
  return owner;
}

std::map<std::string, PodName> Host::pod_names() const {
  std::map<std::string, PodName> names;
  DIR* folder = opendir((root_ + "/var/log/pods").c_str());
  if (folder == nullptr) return names;
  while (const dirent* entry = readdir(folder)) {
    const std::vector<std::string_view> parts = split(entry->d_name, "_");
    if (parts.size() != 3) continue;
    names[std::string(parts[2])] = {printable(parts[0]), printable(parts[1])};
  }
  closedir(folder);
  return names;
}

}  // namespace gputally::agent
