#include "account/traces/usage.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>

#include "base/core/text.h"

namespace gputally::traces {
namespace {

struct Stated {
  std::array<std::int64_t, static_cast<std::size_t>(Field::added_input) + 1> counts{};
  std::int64_t operator[](Field field) const { return counts[static_cast<std::size_t>(field)]; }
};

// As nearly every count is written.
std::optional<std::int64_t> plain_count(std::string_view text) {
  if (text.size() > 9) return std::nullopt;
  std::int64_t count = 0;
  for (const char digit : text) {
    if (digit < '0' || digit > '9') return std::nullopt;
    count = count * 10 + (digit - '0');
  }
  return count;
}

// Empty for what is no number at all.
Result<std::optional<std::int64_t>> read_count(const Fields& fields, Field field) {
  const std::string_view text = trimmed(fields[field]);
  double count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (text.empty() || end != text.end() || std::isnan(count)) return std::nullopt;
  const auto refuse = [&](std::string_view cause) {
    return bad_input(
        fmt::format("{} is {}, {}", fields.name_of(field), text.substr(0, 40), cause),
        "Correct the count or remove that record, and check the program that wrote it.");
  };
  if (count < 0) return refuse("a negative count of tokens");
  if (error != std::errc() || count > kMaxTokens) {
    return refuse("an absurd count of tokens: the limit is 1,000,000,000");
  }
  if (count != std::floor(count)) return refuse("not a whole number of tokens");
  return static_cast<std::int64_t>(count);
}

// By the conventions, input includes the cache and output the reasoning. Some writers pass on a
// provider's own counts, which shows in a part that exceeds its whole, or in the total.
records::Tokens in_buckets(const Stated& stated) {
  records::Tokens tokens{
      .cache_read = std::max(stated[Field::cache_read], stated[Field::added_cache_read]),
      .cache_write = std::max(stated[Field::cache_write], stated[Field::added_cache_write]),
      .output = stated[Field::output],
      .reasoning = stated[Field::reasoning]};
  const std::int64_t input = stated[Field::input] + stated[Field::added_input];
  const std::int64_t cache = tokens.cache_read + tokens.cache_write;
  const std::int64_t beyond = stated[Field::total] - input - tokens.output;
  const bool both_beyond = beyond == cache + tokens.reasoning;
  const bool raw = stated[Field::added_cache_read] + stated[Field::added_cache_write] > 0;

  const bool cache_is_extra =
      cache > input || beyond == cache || both_beyond || (raw && beyond != 0);
  const bool reasoning_is_extra = tokens.reasoning > tokens.output || both_beyond ||
                                  (beyond == tokens.reasoning && beyond != cache);
  tokens.fresh_input = cache_is_extra ? input : input - cache;
  if (reasoning_is_extra) tokens.output += tokens.reasoning;
  return tokens;
}

}  // namespace

Result<Usage> read_usage(const Fields& fields, Role role) {
  Usage usage;
  Stated stated;
  for (std::size_t index = 0; index < stated.counts.size(); ++index) {
    const auto field = static_cast<Field>(index);
    if (!fields.has(field)) continue;
    std::optional<std::int64_t> count = plain_count(fields[field]);
    if (!count) count = TRY(read_count(fields, field));
    if (!count) usage.unreadable = field;
    stated.counts[index] = count.value_or(0);
  }
  usage.known = fields.has_any(Field::input, Field::output);
  // An embedding has no output, so its total is its input.
  if (role == Role::embedding && !usage.known && fields.has(Field::total)) {
    stated.counts[static_cast<std::size_t>(Field::input)] = stated[Field::total];
    usage.known = true;
  }
  if (usage.unreadable) usage.known = false;
  usage.tokens = in_buckets(stated);
  usage.unexplained =
      std::max<std::int64_t>(0, stated[Field::total] - usage.tokens.input() - usage.tokens.output);
  return usage;
}

}  // namespace gputally::traces
