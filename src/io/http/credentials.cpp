#include "io/http/credentials.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/core/text.h"

namespace gputally::http {
namespace {

bool has_control_character(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char byte) { return byte < 0x20 && byte != '\t'; });
}

bool is_header_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char byte) {
    return byte > ' ' && byte < 0x7f && byte != '=' && byte != '"';
  });
}

Result<void> check_credentials(const ClientOptions& options) {
  if (has_control_character(options.bearer_token + options.basic_credentials)) {
    return bad_input("the credentials contain a line break or another control character",
                     "The file or variable must hold one line and nothing else.");
  }
  if (options.basic_credentials.empty()) return {};
  if (!options.bearer_token.empty()) {
    return bad_input("both a bearer token and basic credentials are given",
                     "Keep one. GPUTALLY_BEARER_TOKEN and GPUTALLY_BASIC_AUTH count too.");
  }
  if (!options.basic_credentials.contains(':')) {
    return bad_input("the basic credentials have no colon", "Write them as user:password.");
  }
  return {};
}

Result<void> check_files(const ClientOptions& options) {
  for (const std::string& path :
       {options.ca_file, options.client_certificate_file, options.client_key_file}) {
    if (path.empty() || access(path.c_str(), R_OK) == 0) continue;
    const std::string cause = std::generic_category().message(errno);
    return bad_input(fmt::format("{}: cannot be read: {}", printable(path), cause),
                     "Check the paths given to --ca-file, --cert-file and --key-file.");
  }
  if (!options.client_key_file.empty() && options.client_certificate_file.empty()) {
    return bad_input("a client key is given without its certificate", "Add --cert-file.");
  }
  return {};
}

std::string_view after_colon(std::string_view text) {
  return trimmed(text.substr(text.find(':') + 1));
}

}  // namespace

Result<void> check_headers(const std::vector<std::string>& headers) {
  for (std::size_t index = 0; index < headers.size(); ++index) {
    const std::string_view header = headers[index];
    const bool well_formed = header.contains(':') && !after_colon(header).empty() &&
                             is_header_name(header.substr(0, header.find(':')));
    if (well_formed && !has_control_character(header)) continue;
    return bad_input(fmt::format("header {} is not one line of the form 'Name: value'", index + 1),
                     "Write it as in --header 'X-Scope-OrgID: team-a'.");
  }
  return {};
}

Result<void> check_options(const ClientOptions& options) {
  if (options.timeout <= Duration::zero() || options.retries < 0) {
    return bad_input("the timeout must be above zero, and retries cannot be negative",
                     "Check --timeout and --retries.");
  }
  TRY(check_credentials(options));
  TRY(check_headers(options.headers));
  return check_files(options);
}

void blank_secrets(std::string& text, const ClientOptions& options, std::string_view url) {
  std::vector<std::string_view> secrets{options.bearer_token,
                                        after_colon(options.basic_credentials)};
  if (url.contains('@')) secrets.push_back(after_colon(after_colon(url.substr(0, url.rfind('@')))));
  for (const std::string& header : options.headers) {
    secrets.push_back(after_colon(header));
  }
  // Blanking every "1" or "prod" would only garble the message.
  constexpr std::size_t kShortestSecret = 5;
  for (const std::string_view secret : secrets) {
    if (secret.size() < kShortestSecret) continue;
    for (auto at = text.find(secret); at != std::string::npos; at = text.find(secret, at)) {
      text.replace(at, secret.size(), "***");
    }
  }
}

}  // namespace gputally::http
