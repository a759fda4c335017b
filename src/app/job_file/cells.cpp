#include "app/job_file/cells.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "base/config/document.h"
#include "base/core/text.h"

namespace gputally::plan {
namespace {

using config::quote;
using Kind = TypedTime::Kind;

constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kLongestCell = 100;
constexpr Duration kLongestRuntime = 3650 * kDay;

bool all_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of(kDigits) == std::string_view::npos;
}

bool take_end(std::string_view& text, std::string_view end) {
  if (!text.ends_with(end)) return false;
  text = trimmed(text.substr(0, text.size() - end.size()));
  return true;
}

// In lower case, with the no-break spaces of spreadsheets as plain ones.
std::string plain(std::string_view text) {
  std::string lowered = lower_case(text.substr(0, kLongestCell));
  for (const std::string_view space : {"\u00a0", "\u202f"}) {
    for (std::size_t at = 0; (at = lowered.find(space)) != std::string::npos;) {
      lowered.replace(at, space.size(), " ");
    }
  }
  return std::string(trimmed(lowered));
}

// "17:30" or "17:30:15", with any number of hours.
std::optional<Duration> hours_and_minutes(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ":");
  if (parts.empty() || parts.size() > 3 || std::ranges::count(text, ':') + 1 != std::ssize(parts) ||
      !std::ranges::all_of(parts, all_digits) || parts[0].size() > 6) {
    return std::nullopt;
  }
  Duration length{};
  Duration unit = kHour;
  for (const std::string_view part : parts) {
    const auto count = static_cast<std::int64_t>(parse_number(part.substr(0, 6)).value_or(0));
    if (unit != kHour && (part.size() != 2 || count > 59)) return std::nullopt;
    length += count * unit;
    unit /= 60;
  }
  return length;
}

std::optional<Duration> time_of_day(std::string_view text) {
  if (text == "noon") return 12 * kHour;
  if (text == "midnight") return kDay;
  const bool afternoon = take_end(text, "pm") || take_end(text, "p.m.");
  const bool morning = !afternoon && (take_end(text, "am") || take_end(text, "a.m."));
  const std::optional<Duration> time = hours_and_minutes(text);
  if (!time) return std::nullopt;
  if (!morning && !afternoon) return text.contains(':') && *time <= kDay ? time : std::nullopt;
  if (*time < kHour || *time >= 13 * kHour) return std::nullopt;
  return *time % (12 * kHour) + (afternoon ? 12 * kHour : Duration::zero());
}

// With "+1" or "+1d" for the next day, as timetables write it.
std::optional<Duration> clock_with_days(std::string_view text) {
  const std::size_t plus = text.find('+');
  const std::optional<Duration> time = time_of_day(trimmed(text.substr(0, plus)));
  if (!time || plus == std::string_view::npos) return time;
  std::string_view days = trimmed(text.substr(plus + 1));
  take_end(days, "d");
  // Two digits could be an offset from UTC.
  if (days.size() != 1 || !all_digits(days)) return std::nullopt;
  return *time + (days[0] - '0') * kDay;
}

// Removes "fri", "friday," or "friday at" from the start, and returns 1 for Monday or 0 for none.
int take_weekday(std::string_view& text) {
  constexpr std::array<std::string_view, 7> kNames = {"monday", "tuesday",  "wednesday", "thursday",
                                                      "friday", "saturday", "sunday"};
  const std::string_view word = text.substr(0, text.find_first_of(" ,."));
  const auto* name =
      std::ranges::find_if(kNames, [&](std::string_view one) { return one.starts_with(word); });
  if (word.size() < 3 || name == kNames.end()) return 0;
  text.remove_prefix(std::min(text.find_first_not_of(" ,.", word.size()), text.size()));
  if (text.starts_with("at ")) text.remove_prefix(3);
  return static_cast<int>(name - kNames.begin()) + 1;
}

int weekday_of(Instant time, const Calendar& calendar) {
  return calendar.format(time, "%u").front() - '0';
}

std::string clock_text(Duration time) {
  return fmt::format("{:02}:{:02}:{:02}", time / kHour, time % kHour / kMinute,
                     time % kMinute / kSecond);
}

// A date and then a time of day that the calendar does not read, such as "5 pm".
Result<Instant> date_and_clock(std::string_view text, const Calendar& calendar, Instant now) {
  for (std::size_t space = text.find(' '); space != std::string_view::npos;
       space = text.find(' ', space + 1)) {
    const std::optional<Duration> time = time_of_day(text.substr(space + 1));
    if (!time) continue;
    std::string_view date = trimmed(text.substr(0, space));
    take_end(date, " at");
    take_end(date, ",");
    Instant day = now;
    if (date == "tomorrow") {
      day = calendar.day_of(now).end;
    } else if (date != "today") {
      day = TRY(calendar.parse_time(date));
    }
    return TypedTime{.kind = Kind::clock, .offset = *time}.resolved(day, calendar);
  }
  return bad_input(quote(text) + " is not a time",
                   "Write it as 12:00, 2026-01-05 17:00, tomorrow 09:00, Fri 17:00 or +90m.");
}

std::string with_decimal_point(std::string text) {
  // "1,500s" may be either, and stays unreadable.
  const std::size_t comma = text.find(',');
  if (comma == std::string::npos) return text;
  const std::size_t decimals = std::min(text.find_first_not_of(kDigits, comma + 1), text.size());
  if (decimals - comma != 4) text[comma] = '.';
  return text;
}

// "1/5/26", as spreadsheets shorten a date, has three readings.
bool has_short_year(std::string_view text) {
  const std::vector<std::string_view> parts = split(text.substr(0, text.find(' ')), "/.-");
  const auto is_short = [](std::string_view part) { return all_digits(part) && part.size() <= 2; };
  return parts.size() == 3 && std::ranges::all_of(parts, is_short);
}

Result<Instant> dated_time(std::string_view text, const Calendar& calendar, Instant now) {
  if (has_short_year(text)) {
    return bad_input(quote(text) + " is ambiguous: nothing says which number is the year",
                     "Write the year first and in full, as in 2026-01-05 17:00.");
  }
  // Days since 1900, from 1982 to 2119.
  if (const auto days = parse_number(with_decimal_point(plain(text)));
      days > 30'000 && days < 80'000) {
    return bad_input(quote(text) + " is a spreadsheet's count of days, and not a time",
                     "Format the column as dates and times, and save it again.");
  }
  Result<Instant> instant = calendar.parse_time(printable(text));
  if (instant || instant.error().message.contains("day/month")) return instant;
  return date_and_clock(plain(text), calendar, now);
}

// Slurm's "1-12:00:00".
std::optional<Duration> days_and_hours(std::string_view text) {
  const std::size_t dash = text.find('-');
  if (dash == std::string_view::npos) return hours_and_minutes(text);
  const std::string_view days = text.substr(0, dash);
  const std::optional<Duration> rest = hours_and_minutes(text.substr(dash + 1));
  // "1-2" is more likely a range.
  if (!all_digits(days) || days.size() > 4 || !text.contains(':') || !rest || *rest >= kDay) {
    return std::nullopt;
  }
  return std::stoi(std::string(days)) * kDay + *rest;
}

// "1h30" and ISO 8601's "pt1h30m", as parse_duration reads them.
std::string with_plain_units(std::string text) {
  if (text.starts_with('p')) {
    // Before the T, an M is months.
    const std::size_t time = std::min(text.find('t'), text.size());
    if (text.find('m') < time) return text;
    return text.erase(time, 1).substr(1);
  }
  const std::size_t hours = text.find('h');
  if (hours == std::string::npos || !all_digits(text.substr(0, hours))) return text;
  const std::string minutes = text.substr(hours + 1);
  return minutes.size() == 2 && all_digits(minutes) && minutes < "60" ? text + "m" : text;
}

}  // namespace

Instant TypedTime::resolved(Instant context, const Calendar& calendar) const {
  if (kind != Kind::clock) return kind == Kind::dated ? instant : context + offset;
  Interval day = calendar.day_of(context);
  const int to_weekday = weekday > 0 ? (weekday + 7 - weekday_of(context, calendar)) % 7 : 0;
  for (auto days = to_weekday + offset / kDay; days > 0; --days) {
    day = calendar.day_of(day.end);
  }
  // On the day that the clocks change, 12:00 is not twelve hours after midnight.
  const std::string local = calendar.format(day.start, "%Y-%m-%d ") + clock_text(offset % kDay);
  return calendar.parse_time(local).value_or(day.start + offset % kDay);
}

Result<TypedTime> parse_typed_time(std::string_view text, const Calendar& calendar, Instant now) {
  const std::string lowered = plain(text);
  if (lowered == "now") return TypedTime{.instant = now};
  std::string_view rest = lowered;
  const int weekday = take_weekday(rest);
  std::string_view clock = rest;
  if (calendar.zone_name() == "UTC" && !take_end(clock, "utc")) take_end(clock, "z");
  if (const auto time = clock_with_days(clock)) {
    return TypedTime{.kind = Kind::clock, .offset = *time, .weekday = weekday};
  }
  std::string_view length = lowered;
  if (length.starts_with('+')) length = trimmed(length.substr(1));
  if (length.starts_with("in ")) length.remove_prefix(3);
  if (length == "0" || length == "0s" || length == "0m" || length == "0h") {
    return TypedTime{.kind = Kind::relative};
  }
  if (const auto offset = parse_duration(with_decimal_point(std::string(length)))) {
    return TypedTime{.kind = Kind::relative, .offset = *offset};
  }
  if (weekday > 0 && rest.empty()) {
    return bad_input(quote(text) + " has no time of day", "Add one, as in Fri 17:00.");
  }
  const Instant instant =
      TRY(dated_time(weekday > 0 ? rest : text.substr(0, kLongestCell), calendar, now));
  if (weekday > 0 && weekday != weekday_of(instant, calendar)) {
    return bad_input(fmt::format("{} is a {}", quote(text), calendar.format(instant, "%A")),
                     "Correct the date, or leave out the weekday.");
  }
  return TypedTime{.instant = instant};
}

Result<Duration> parse_runtime(std::string_view text) {
  const std::string lowered = with_decimal_point(plain(text));
  if (parse_number(lowered).value_or(0) > 0) {
    return bad_input(
        fmt::format("{} has no unit", quote(text)),
        fmt::format("Write {0}m or {0}h, or name the column \"runtime (min)\".", lowered));
  }
  std::optional<Duration> runtime = days_and_hours(lowered);
  if (const Result<Duration> spelled = parse_duration(with_plain_units(lowered)))
    runtime = *spelled;
  if (!runtime || *runtime <= Duration::zero() || *runtime > kLongestRuntime) {
    return bad_input(quote(text) + " is not a length of time above 0 and up to ten years",
                     "Write it as 90m, 1.5h, 2d or 1:30.");
  }
  return *runtime;
}

Result<int> parse_gpus(std::string_view text, int least, int most) {
  const std::string lowered = with_decimal_point(plain(text));
  std::string_view digits = lowered;
  if (!take_end(digits, "gpus")) take_end(digits, "gpu");
  const double count = parse_number(digits).value_or(-1);
  // "1.000" is a thousand where a point parts thousands.
  const bool reads_both_ways = digits.ends_with(".000");
  if (count < least || count > most || count != std::floor(count) || reads_both_ways) {
    return bad_input(
        fmt::format("{} is not a whole number from {} to {}", quote(text), least, most),
        "Write a number of whole cards, such as 4.");
  }
  return static_cast<int>(count);
}

Result<Margin> Margin::parse(std::string_view text) {
  const std::string lowered = with_decimal_point(plain(text));
  std::string_view digits = lowered;
  const bool percent = take_end(digits, "%");
  const std::optional<double> number = parse_number(digits);
  if (number && *number >= 0 && (percent ? *number <= 1000 : *number < 1)) {
    return Margin{.fraction = percent ? *number / 100 : *number};
  }
  const Result<Duration> fixed = parse_runtime(text);
  if (fixed) return Margin{.fixed = *fixed};
  return bad_input(quote(text) + " is not a margin",
                   "Write a share of each runtime, as in 20%, or a length, as in 10m.");
}

Duration Margin::added_to(Duration runtime) const {
  const Duration share{std::llround(static_cast<double>(runtime.count()) * fraction)};
  return runtime + fixed + std::chrono::ceil<std::chrono::seconds>(share);
}

}  // namespace gputally::plan
