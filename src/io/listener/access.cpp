#include "io/listener/access.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sodium.h>

#include <algorithm>
#include <cmath>

#include "base/core/text.h"
#include "base/tables/table.h"

namespace gputally::listener {
namespace {

constexpr std::size_t kShortestToken = 16;
constexpr const char* kShape =
    "Write the columns token,role,team. The roles are read-all, read-team and write.";

enum Column : std::uint8_t { kToken, kRole, kTeam, kGroup };

std::string digest_of(std::string_view token) {
  std::string digest(crypto_hash_sha256_BYTES, '\0');
  crypto_hash_sha256(reinterpret_cast<unsigned char*>(digest.data()),
                     reinterpret_cast<const unsigned char*>(token.data()), token.size());
  return digest;
}

Result<Viewer> role_of(const tables::Row& row) {
  std::string role = lower_case(row.text(kRole));
  std::ranges::replace_if(role, [](char letter) { return letter == '_' || letter == ' '; }, '-');
  const std::string team(row.text(kTeam));
  if (role == "read-team") {
    if (team.empty()) return row.refuse("read-team needs a team", kShape);
    return Viewer{.teams = {team}};
  }
  if (role != "read-all" && role != "write") return row.refuse("the role is not known", kShape);
  // It would seem to be held to that team, and would not be.
  if (!team.empty()) return row.refuse(role + " takes no team", "Use read-team, or leave it out.");
  return Viewer{.reads_all = role == "read-all", .writes = role == "write"};
}

Result<void> add_grant(const tables::Row& row, Grants& grants) {
  const Viewer role = TRY(role_of(row));
  const std::string_view token = row.text(kToken);
  if (token.empty() == row.text(kGroup).empty()) {
    return row.refuse("a row has either a token or a group", kShape);
  }
  if (token.empty()) {
    grants.of_groups[std::string(row.text(kGroup))].add(role);
    return {};
  }
  if (token.size() < kShortestToken) {
    return row.refuse(fmt::format("the token is under {} characters long", kShortestToken),
                      "Make one with `openssl rand -hex 24`.");
  }
  grants.of_tokens[digest_of(token)].add(role);
  return {};
}

// A browser sends it as the password, with any name.
std::string token_in(std::string_view authorization) {
  const std::size_t space = authorization.find(' ');
  const std::string_view scheme = authorization.substr(0, space);
  const std::string_view rest = trimmed(authorization.substr(scheme.size()));
  if (equal_ignoring_case(scheme, "Bearer")) return std::string(rest);
  std::string pair(rest.size(), '\0');
  std::size_t length = 0;
  if (!equal_ignoring_case(scheme, "Basic") ||
      sodium_base642bin(reinterpret_cast<unsigned char*>(pair.data()), pair.size(), rest.data(),
                        rest.size(), nullptr, &length, nullptr,
                        sodium_base64_VARIANT_ORIGINAL) != 0) {
    return {};
  }
  pair.resize(length);
  return pair.substr(pair.find(':') + 1);
}

std::optional<Viewer> vouched_for(const Request& request, const Grants& grants) {
  if (request.header("x-forwarded-user").empty()) return std::nullopt;
  if (grants.of_groups.empty()) return Viewer{.reads_all = true};
  Viewer viewer;
  for (const auto& [name, groups] : request.headers) {
    if (name != "x-forwarded-groups") continue;
    for (const std::string_view group : split(groups, ",")) {
      const auto found = grants.of_groups.find(std::string(trimmed(group)));
      if (found != grants.of_groups.end()) viewer.add(found->second);
    }
  }
  return viewer;
}

std::optional<std::array<unsigned char, 16>> bytes_of(const std::string& address) {
  std::array<unsigned char, 16> bytes{};
  const std::string six = address.contains(':') ? address : "::ffff:" + address;
  if (inet_pton(AF_INET6, six.c_str(), bytes.data()) != 1) return std::nullopt;
  return bytes;
}

}  // namespace

void Viewer::add(const Viewer& more) {
  reads_all = reads_all || more.reads_all;
  writes = writes || more.writes;
  teams.insert(more.teams.begin(), more.teams.end());
}

Result<Grants> parse_grants(std::string_view text, const std::string& place) {
  static const tables::Layout layout{.columns = {{.names = {"token", "secret"}},
                                                 {.names = {"role"}, .required = true},
                                                 {.names = {"team"}},
                                                 {.names = {"group"}}}};
  const auto bytes = [&](std::span<char> buffer) -> Result<std::size_t> {
    const std::size_t count = text.copy(buffer.data(), buffer.size());
    text.remove_prefix(count);
    return count;
  };
  Grants grants;
  Result<void> last_row;
  const Result<void> read = tables::read_table(bytes, place, layout, [&](const tables::Row& row) {
    return last_row = add_grant(row, grants);
  });
  TRY(last_row);
  // The reader's own message could quote a token.
  if (!read) return bad_input(place + ": this is not a table with a header", kShape);
  if (grants.of_tokens.empty() && grants.of_groups.empty()) {
    return bad_input(place + ": there is no token in it", kShape);
  }
  return grants;
}

Result<Network> Network::parse(const std::string& text) {
  const std::size_t slash = text.find('/');
  const auto bytes = bytes_of(text.substr(0, slash));
  const int width = text.contains(':') ? 128 : 32;
  const double bits =
      slash == std::string::npos ? width : parse_number(text.substr(slash + 1)).value_or(-1);
  if (!bytes || bits < 0 || bits > width || bits != std::floor(bits)) {
    return bad_input(fmt::format("\"{}\" is not an address or a network", printable(text)),
                     "Write it as in 10.0.3.7, 10.0.0.0/16 or fd00::/8.");
  }
  Network network;
  network.bytes_ = *bytes;
  network.bits_ = 128 - width + static_cast<int>(bits);
  return network;
}

bool Network::contains(const std::string& address) const {
  const auto bytes = bytes_of(address);
  if (!bytes) return false;
  for (int bit = 0; bit < bits_; ++bit) {
    const unsigned differing = (*bytes)[bit / 8] ^ bytes_[bit / 8];
    if ((differing & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

std::optional<Viewer> identify(const Request& request, const Grants& grants,
                               const std::vector<Network>& proxies) {
  const auto known = grants.of_tokens.find(digest_of(token_in(request.header("authorization"))));
  if (known != grants.of_tokens.end()) return known->second;
  const bool from_proxy = std::ranges::any_of(
      proxies, [&](const Network& network) { return network.contains(request.peer); });
  return from_proxy ? vouched_for(request, grants) : std::nullopt;
}

bool names_no_website(std::string_view host) {
  if (host.starts_with('[')) return true;
  const std::string name = lower_case(host.substr(0, host.find(':')));
  return name.empty() || name == "localhost" || name.ends_with(".localhost") || bytes_of(name);
}

}  // namespace gputally::listener
