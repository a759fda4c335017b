#include "io/openai/address.h"

#include <fmt/core.h>

#include <charconv>

#include "base/core/text.h"
#include "io/http/url.h"

namespace gputally::openai {
namespace {

bool remove_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

bool read_authority(std::string_view authority, Address& address) {
  address.authority = authority;
  address.port = address.tls ? 443 : 80;
  const std::size_t colon = authority.rfind(':');
  if (colon != std::string_view::npos && !authority.ends_with(']')) {
    const char* end = authority.data() + authority.size();
    const auto [rest, error] = std::from_chars(authority.data() + colon + 1, end, address.port);
    if (error != std::errc() || rest != end || address.port == 0) return false;
    authority = authority.substr(0, colon);
  }
  if (authority.starts_with('[') && remove_suffix(authority, "]")) authority.remove_prefix(1);
  address.host = authority;
  return !authority.empty();
}

void read_path(std::string_view path, Address& address) {
  while (path.ends_with('/')) {
    path.remove_suffix(1);
  }
  const bool names_route = remove_suffix(path, "/completions");
  address.chat = !names_route || remove_suffix(path, "/chat");
  address.api = path;
  if (!remove_suffix(path, "/v1") && !names_route) address.api += "/v1";
  address.root = path;
}

}  // namespace

std::string Address::url(std::string_view path) const {
  return fmt::format("{}://{}{}", tls ? "https" : "http", authority, path);
}

std::string Address::completions_path() const {
  return api + (chat ? "/chat/completions" : "/completions");
}

Result<Address> parse_address(std::string_view url) {
  const auto refuse = [&](std::string_view cause, std::string hint) {
    return bad_input(fmt::format("'{}' {}", http::shown_url(url), cause), std::move(hint));
  };
  const std::string in_full = "Write it in full, as in http://localhost:8000.";
  if (!http::check_url(url)) return refuse("is not an http:// or https:// URL", in_full);
  if (url.find_first_of("@?#") != std::string_view::npos) {
    return refuse("has credentials, a query or a fragment",
                  "Leave them out. A key goes in GPUTALLY_API_KEY, or in --header.");
  }

  Address address{.tls = lower_case(url).starts_with("https")};
  const std::string_view rest = url.substr(url.find("://") + 3);
  const std::string_view authority = rest.substr(0, rest.find('/'));
  if (!read_authority(authority, address)) return refuse("has no usable host and port", in_full);
  read_path(rest.substr(authority.size()), address);
  return address;
}

}  // namespace gputally::openai
