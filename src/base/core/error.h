#pragma once

#include <cstdint>
#include <expected>
#include <string>
#include <string_view>
#include <utility>

namespace gputally {

// A failure that the user can act on. Only our own bugs assert.
struct Error {
  // Decides the exit status: the user's input was wrong, or something else failed.
  enum class Kind : std::uint8_t { bad_input, failed };

  Kind kind = Kind::failed;
  std::string message;  // The place (file and line, or URL) and the cause.
  std::string hint;     // The next thing to try.

  // The same error with `place` put in front of its message.
  [[nodiscard]] Error at(std::string_view place) const {
    return {kind, std::string(place) + ": " + message, hint};
  }
};

template <class T>
using Result = std::expected<T, Error>;

inline std::unexpected<Error> bad_input(std::string message, std::string hint = {}) {
  return std::unexpected(Error{Error::Kind::bad_input, std::move(message), std::move(hint)});
}

inline std::unexpected<Error> failure(std::string message, std::string hint = {}) {
  return std::unexpected(Error{Error::Kind::failed, std::move(message), std::move(hint)});
}

namespace detail {

template <class T>
T unwrap(Result<T>&& result) {
  return *std::move(result);
}

inline void unwrap(Result<void>&& /*result*/) {}

}  // namespace detail
}  // namespace gputally

// Evaluates to the value of a Result, or returns its error from the enclosing function.
#define TRY(...) GPUTALLY_TRY_AS(GPUTALLY_NUMBERED(__COUNTER__), __VA_ARGS__)

// Each use names its own variable, so that one may stand inside another.
#define GPUTALLY_NUMBERED(number) GPUTALLY_PASTE(number)
#define GPUTALLY_PASTE(number) tried_##number
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GPUTALLY_TRY_AS(name, ...)                              \
  ({                                                            \
    auto name = (__VA_ARGS__);                                  \
    if (!name) return std::unexpected(std::move(name).error()); \
    ::gputally::detail::unwrap(std::move(name));                \
  })
// NOLINTEND(bugprone-macro-parentheses)
