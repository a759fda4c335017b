#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

// Whose a process is, from the node's /proc. Only `cgroup` and `stat` are read of any process.
namespace gputally::agent {

// Both are empty for a process of the host.
struct Owner {
  std::string pod_uid;
  std::string container_id;
  bool operator==(const Owner&) const = default;
};

// Reads /proc/PID/cgroup. Nothing if the text is not that.
std::optional<Owner> owner_in_cgroups(std::string_view text);
// Seconds from boot to the start of the process, from /proc/PID/stat.
std::optional<double> start_in_stat(std::string_view text);

struct PodName {
  std::string name_space, name;
  auto operator<=>(const PodName&) const = default;
};

class Host {
 public:
  explicit Host(std::string root) : root_(std::move(root)) {}

  // The driver gives the host's PIDs, which in another PID namespace are other processes.
  [[nodiscard]] bool hides_pids() const;
  [[nodiscard]] std::optional<double> uptime() const;
  // Nothing if the process is gone, or started after the uptime `listed_at`: its PID may then have
  // been another's when the driver listed it.
  [[nodiscard]] std::optional<Owner> owner(std::uint32_t pid,
                                           std::optional<double> listed_at) const;
  // By UID, from the names of the kubelet's log folders, where those can be listed.
  [[nodiscard]] std::map<std::string, PodName> pod_names() const;

 private:
  std::string root_;
};

}  // namespace gputally::agent
