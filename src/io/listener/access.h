#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/error.h"
#include "io/listener/listener.h"

// Who is calling, and what they may do.
namespace gputally::listener {

struct Viewer {
  bool reads_all = false;
  bool writes = false;
  std::set<std::string> teams;  // That it reads, where it does not read all.

  [[nodiscard]] bool reads() const { return reads_all || !teams.empty(); }
  [[nodiscard]] bool sees(std::string_view team) const {
    return reads_all || teams.contains(std::string(team));
  }
  void add(const Viewer& more);
};

struct Grants {
  // By the token's digest, so that the time of a look-up says nothing of any token.
  std::map<std::string, Viewer> of_tokens;
  std::map<std::string, Viewer> of_groups;  // As a trusted proxy names them.
};

// A table of token,role,team, where a group may stand in place of a token. No error repeats a cell.
Result<Grants> parse_grants(std::string_view text, const std::string& place);

// Addresses such as 10.0.0.0/8 or ::1.
class Network {
 public:
  static Result<Network> parse(const std::string& text);
  [[nodiscard]] bool contains(const std::string& address) const;

 private:
  std::array<unsigned char, 16> bytes_{};  // IPv4 lies within IPv6.
  int bits_ = 0;
};

// Nobody, unless the request has a known token, or comes from a proxy that names a user.
std::optional<Viewer> identify(const Request& request, const Grants& grants,
                               const std::vector<Network>& proxies);

// Whether a Host header is localhost or an address. Any web page can point its own name at this
// machine, and would then read a server that has no other protection.
bool names_no_website(std::string_view host);

}  // namespace gputally::listener
