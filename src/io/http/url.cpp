#include "io/http/url.h"

#include <fmt/core.h>

#include <cctype>
#include <charconv>

#include "base/core/text.h"

namespace gputally::http {
namespace {

constexpr std::string_view kAfterScheme = "://";

std::size_t scheme_length(std::string_view url) {
  const std::size_t mark = url.find(kAfterScheme);
  return mark == std::string_view::npos || mark != url.find(':') ? 0 : mark + kAfterScheme.size();
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if ((byte < 0x80 && std::isalnum(byte) != 0) || std::string_view("-._~").contains(letter)) {
      encoded += letter;
    } else {
      encoded += fmt::format("%{:02X}", byte);
    }
  }
  return encoded;
}

Result<std::string> percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      decoded += text[at] == '+' ? ' ' : text[at];
      continue;
    }
    const std::string_view digits = text.substr(at + 1, 2);
    unsigned char byte = 0;
    if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2) {
      return bad_input(fmt::format("\"{}\" is not encoded as a URL must be", printable(text)),
                       "Write a percent sign as %25.");
    }
    decoded += static_cast<char>(byte);
    at += 2;
  }
  return decoded;
}

}  // namespace

std::string shown_url(std::string_view url) {
  const std::string_view scheme = url.substr(0, scheme_length(url));
  url.remove_prefix(scheme.size());
  // A password may hold an unescaped '/' or '?', so everything up to the last '@' goes. Where that
  // '@' may instead lie in the query, neither side of it is safe to show.
  const std::size_t at = url.rfind('@');
  if (at != std::string_view::npos && url.find_first_of("?#") < at) {
    const std::string_view before_query = url.substr(0, url.find_first_of("?#"));
    const bool may_be_password = before_query.contains(':') || before_query.contains('@');
    return printable(scheme) + (may_be_password ? "..." : printable(before_query));
  }
  url.remove_prefix(at + 1);
  return printable(scheme) + printable(url.substr(0, url.find_first_of("?#")));
}

Result<void> check_url(std::string_view url) {
  const std::string scheme = lower_case(url.substr(0, scheme_length(url)));
  const std::string_view rest = url.substr(scheme.size());
  const bool has_host = !rest.empty() && rest.find_first_of("/?#") != 0;
  const bool is_one_word = !url.contains(' ') && printable(url) == url;
  if ((scheme == "http://" || scheme == "https://") && has_host && is_one_word) return {};
  return bad_input(fmt::format("'{}' is not an http:// or https:// URL", shown_url(url)),
                   "Write it in full, as in http://localhost:9090.");
}

std::string form_encoded(const std::vector<std::pair<std::string, std::string>>& fields) {
  std::string form;
  for (const auto& [name, value] : fields) {
    if (!form.empty()) form += '&';
    form += percent_encoded(name) + '=' + percent_encoded(value);
  }
  return form;
}

Result<std::vector<std::pair<std::string, std::string>>> form_decoded(std::string_view form,
                                                                      std::string_view bare) {
  std::vector<std::pair<std::string, std::string>> fields;
  for (const std::string_view field : split(form, "&")) {
    const std::size_t equals = field.find('=');
    const std::string_view value =
        equals == std::string_view::npos ? bare : field.substr(equals + 1);
    std::string name = TRY(percent_decoded(field.substr(0, equals)));
    fields.emplace_back(std::move(name), TRY(percent_decoded(value)));
  }
  return fields;
}

}  // namespace gputally::http
