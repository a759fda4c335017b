#pragma once

#include <optional>
#include <string>
#include <string_view>

// Where a database is: the path of a file, or a URL that may hold a password.
namespace gputally::sql {

// Whether it starts with postgresql:// or postgres://.
bool is_postgres_url(std::string_view location);

// Such a URL without its password and its parameters, which can hold secrets too. There is none
// where a stray character leaves it unclear which part is the password.
std::optional<std::string> public_part(std::string_view url);

// For messages: a path as it is, and of a URL only what is safe to show.
std::string shown(std::string_view location);

// The message, with any such URL that the command-line argument holds as shown() gives it.
std::string without_secrets_of(std::string_view argument, std::string message);

}  // namespace gputally::sql
