#include "io/otlp/json_cursor.h"

#include <algorithm>
#include <charconv>

namespace gputally::otlp {
namespace {

constexpr std::uint32_t kReplacement = 0xFFFD;

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

bool is_in_word(char letter) {
  const char lower = static_cast<char>(letter | ' ');
  return is_digit(letter) || (lower >= 'a' && lower <= 'z') || letter == '.' || letter == '-' ||
         letter == '+';
}

// Python writes the last three.
bool is_value(std::string_view word) {
  if (word == "true" || word == "false" || word == "null") return true;
  if (word == "NaN" || word == "Infinity" || word == "-Infinity") return true;
  double number = 0;
  return !word.empty() && std::from_chars(word.begin(), word.end(), number).ptr == word.end();
}

// Takes the four digits after "\u".
std::uint32_t take_unit(std::string_view& text) {
  const std::string_view digits = text.substr(0, 4);
  text.remove_prefix(digits.size());
  std::uint32_t unit = kReplacement;
  std::from_chars(digits.begin(), digits.end(), unit, 16);
  return unit;
}

std::uint32_t take_code_point(std::string_view& text) {
  const std::uint32_t unit = take_unit(text);
  if (unit < 0xD800 || unit > 0xDFFF) return unit;
  if (unit > 0xDBFF || !text.starts_with("\\u")) return kReplacement;
  text.remove_prefix(2);
  return 0x10000 + ((unit & 0x3FFU) << 10U | (take_unit(text) & 0x3FFU));
}

void append_utf8(std::uint32_t code, std::string& text) {
  constexpr std::uint32_t kLeads[] = {0, 0xC0, 0xE0, 0xF0};
  constexpr std::uint32_t kLimits[] = {0x80, 0x800, 0x10000};
  auto more = std::ranges::upper_bound(kLimits, code) - kLimits;
  text += static_cast<char>(kLeads[more] | code >> (6 * more));
  while (more-- > 0) {
    text += static_cast<char>(0x80U | (code >> (6 * more) & 0x3FU));
  }
}

}  // namespace

std::string_view JsonText::unescape(std::string_view raw, std::deque<std::string>& texts) {
  constexpr std::string_view kLetters = "bfnrt";
  constexpr std::string_view kMeanings = "\b\f\n\r\t";
  std::string& text = texts.emplace_back();
  for (std::string_view rest = raw;;) {
    const std::size_t slash = rest.find('\\');
    text += rest.substr(0, slash);
    if (slash == std::string_view::npos || slash + 1 == rest.size()) return text;
    const char letter = rest[slash + 1];
    rest.remove_prefix(slash + 2);
    if (letter == 'u') {
      append_utf8(take_code_point(rest), text);
    } else {
      text += kLetters.contains(letter) ? kMeanings[kLetters.find(letter)] : letter;
    }
  }
}

const char* JsonCursor::escaped_end(const char* at) {
  for (; *at != '"'; at = plain_end(at + 1)) {
    if (*at == '\\') ++at;
    if (*at == '\n' || *at == '\r') {
      throw JsonFault{at, "the line ends inside a string, as if it was cut short"};
    }
    if (static_cast<unsigned char>(*at) < ' ')
      throw JsonFault{at, "a string holds a control character"};
  }
  return at;
}

std::string_view JsonCursor::bare_word(const char* start) {
  const char* at = start;
  while (is_digit(*at)) {
    ++at;
  }
  const bool whole_number = at != start && !is_in_word(*at);
  while (is_in_word(*at)) {
    ++at;
  }
  const std::string_view word(start, at);
  // A word that reaches the end of the text may go on.
  if (*at == '\0' || !(whole_number || is_value(word))) {
    throw JsonFault{at, "a string, a number, true, false or null should come here"};
  }
  return word;
}

void JsonCursor::skip(int depth) {
  if (depth > kMaxDepth) fail("values are nested over 200 deep");
  const char first = peek();
  if (first == '{') {
    members([&](std::string_view /*key*/) { skip(depth + 1); });
  } else if (first == '[') {
    elements([&] { skip(depth + 1); });
  } else {
    scalar();
  }
}

}  // namespace gputally::otlp
