#include "io/sql/location.h"

#include <algorithm>

#include "base/core/text.h"

namespace gputally::sql {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::string_view kSchemes[] = {"postgresql://", "postgres://"};

std::string_view scheme_of(std::string_view url) {
  return url.substr(0, url.find("://") + 3);
}

// If it is not, it may well be a password that has lost its host.
bool port_is_a_number(std::string_view host) {
  const std::size_t colon = host.find(':', host.starts_with('[') ? host.find(']') : 0);
  return colon == kNowhere || host.find_first_not_of("0123456789", colon + 1) == kNowhere;
}

}  // namespace

bool is_postgres_url(std::string_view location) {
  return std::ranges::any_of(kSchemes, [&](auto scheme) { return location.starts_with(scheme); });
}

std::optional<std::string> public_part(std::string_view url) {
  std::string_view rest = url.substr(scheme_of(url).size());
  std::string user;
  // As in libpq, the credentials end at the first @, unless a slash comes before it.
  if (const std::size_t at = rest.find('@'); at < rest.find('/')) {
    user = std::string(rest.substr(0, std::min(at, rest.find(':')))) + '@';
    rest.remove_prefix(at + 1);
  }
  const std::string_view place = rest.substr(0, rest.find('?'));
  const std::string_view parameters = rest.substr(place.size());
  const bool stray_at = place.contains('@') || parameters.find('@') < parameters.find('=');
  const std::vector<std::string_view> hosts = split(place.substr(0, place.find('/')), ",");
  if (stray_at || user.contains('?') || !std::ranges::all_of(hosts, port_is_a_number)) {
    return std::nullopt;
  }
  return std::string(scheme_of(url)) + user + std::string(place);
}

std::string shown(std::string_view location) {
  if (!is_postgres_url(location)) return std::string(location);
  return public_part(location).value_or(std::string(scheme_of(location)) + "...");
}

std::string without_secrets_of(std::string_view argument, std::string message) {
  const std::size_t start = std::min(argument.find(kSchemes[0]), argument.find(kSchemes[1]));
  if (start == kNowhere) return message;
  const std::string_view url = argument.substr(start);
  const std::string safe = shown(url);
  for (std::size_t at = message.find(url); at != kNowhere;
       at = message.find(url, at + safe.size())) {
    message.replace(at, url.size(), safe);
  }
  return message;
}

}  // namespace gputally::sql
