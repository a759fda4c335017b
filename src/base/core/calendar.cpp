#include "base/core/calendar.h"

#include <cctz/civil_time.h>
#include <cctz/time_zone.h>
#include <fmt/core.h>

#include <cmath>
#include <optional>

#include "base/core/text.h"

namespace gputally {

struct Calendar::Zone {
  std::string name;
  cctz::time_zone rules;
};

namespace {

constexpr std::string_view kDatePatterns[] = {"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y",
                                              "%d %b %Y", "%d-%b-%Y", "%b %d %Y", "%b %d, %Y"};
constexpr std::string_view kClockPatterns[] = {
    "",           "T%H:%M:%E*S%Ez", "T%H:%M%Ez", "T%H:%M:%E*S", "T%H:%M", " %H:%M:%E*S %Ez",
    " %H:%M %Ez", " %H:%M:%E*S",    " %H:%M"};
constexpr Interval kPlausibleTimes{from_unix_ms(0), from_unix_ms(7'258'118'400'000)};  // To 2200.

std::optional<Instant> parse_as(const std::string& pattern, const std::string& text,
                                const cctz::time_zone& zone) {
  std::chrono::sys_time<std::chrono::seconds> whole;
  if (!cctz::parse(pattern, text, zone, &whole)) return std::nullopt;
  const auto plausible_end = std::chrono::floor<std::chrono::seconds>(kPlausibleTimes.end);
  if (whole.time_since_epoch().count() < 0 || whole >= plausible_end) return std::nullopt;
  Instant exact;
  if (!cctz::parse(pattern, text, zone, &exact)) return std::nullopt;
  return exact;
}

std::optional<Instant> parse_with_any_clock(std::string_view date_pattern, const std::string& text,
                                            const cctz::time_zone& zone) {
  for (const std::string_view clock : kClockPatterns) {
    const auto instant = parse_as(fmt::format("{}{}", date_pattern, clock), text, zone);
    if (instant) return instant;
  }
  return std::nullopt;
}

template <class Civil>
Interval period_of(Instant instant, const cctz::time_zone& zone) {
  const Civil period(cctz::convert(instant, zone));
  return {cctz::convert(period, zone), cctz::convert(period + 1, zone)};
}

std::optional<Duration> duration_unit(std::string_view word) {
  struct Unit {
    std::string_view spellings;
    Duration length;
  };
  constexpr Unit kUnits[] = {{"ms", Duration{1}},
                             {"s sec secs second seconds", kSecond},
                             {"m min mins minute minutes", kMinute},
                             {"h hr hrs hour hours", kHour},
                             {"d day days", kDay},
                             {"w week weeks", 7 * kDay},
                             {"y year years", 365 * kDay}};
  for (const Unit& unit : kUnits) {
    for (const std::string_view spelling : split(unit.spellings, " ")) {
      if (spelling == word) return unit.length;
    }
  }
  return std::nullopt;
}

// Removes and returns the start of `text` that is made of `letters`.
std::string_view take(std::string_view& text, std::string_view letters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(letters));
  text = trimmed(text.substr(taken.size()));
  return taken;
}

}  // namespace

Calendar::Calendar() : Calendar(std::make_shared<Zone>(Zone{"UTC", cctz::utc_time_zone()})) {}

Calendar::Calendar(std::shared_ptr<const Zone> zone) : zone_(std::move(zone)) {}

Result<Calendar> Calendar::in_zone(std::string_view name) {
  if (equal_ignoring_case(name, "UTC")) return Calendar();
  Zone zone{std::string(name), {}};
  if (name.empty() || !cctz::load_time_zone(zone.name, &zone.rules)) {
    return bad_input(fmt::format("\"{}\" is not a known time zone", name),
                     "Use an IANA name in its own letter case, such as Europe/Berlin.");
  }
  return Calendar(std::make_shared<Zone>(std::move(zone)));
}

const std::string& Calendar::zone_name() const {
  return zone_->name;
}

Result<Instant> Calendar::parse_time(std::string_view text) const {
  std::string typed(trimmed(text));
  if (const auto seconds = parse_number(typed); seconds && *seconds >= 1e9 && *seconds < 7e9) {
    return from_unix_ms(std::llround(*seconds * 1000));
  }
  if (lower_case(typed).ends_with(" utc")) typed.replace(typed.size() - 4, 4, "Z");
  for (const std::string_view date : kDatePatterns) {
    if (const auto instant = parse_with_any_clock(date, typed, zone_->rules)) return *instant;
  }
  for (const char mark : {'/', '-'}) {
    const auto day_first =
        parse_with_any_clock(fmt::format("%d{0}%m{0}%Y", mark), typed, zone_->rules);
    const auto month_first =
        parse_with_any_clock(fmt::format("%m{0}%d{0}%Y", mark), typed, zone_->rules);
    if (day_first && month_first && day_first != month_first) {
      return bad_input(fmt::format("\"{}\" could be day/month or month/day", text),
                       "Write the year first, as in 2026-10-05.");
    }
    if (day_first) return *day_first;
    if (month_first) return *month_first;
  }
  return bad_input(fmt::format("\"{}\" is not a date or time", text),
                   "Write it as 2026-10-05, 2026-10-05 14:00 or 2026-10-05T14:00:00Z.");
}

Result<Interval> Calendar::parse_month(std::string_view text) const {
  for (const char* pattern : {"%Y-%m", "%Y/%m", "%m/%Y", "%b %Y"}) {
    if (const auto start = parse_as(pattern, std::string(text), zone_->rules)) {
      return month_of(*start);
    }
  }
  return bad_input(fmt::format("\"{}\" is not a month", text), "Write it as 2026-10.");
}

Interval Calendar::day_of(Instant instant) const {
  return period_of<cctz::civil_day>(instant, zone_->rules);
}

Interval Calendar::month_of(Instant instant) const {
  return period_of<cctz::civil_month>(instant, zone_->rules);
}

std::string Calendar::format(Instant instant, const std::string& pattern) const {
  return cctz::format(pattern, instant, zone_->rules);
}

std::string rfc3339(Instant instant) {
  return cctz::format("%Y-%m-%dT%H:%M:%E*SZ", instant, cctz::utc_time_zone());
}

Result<Duration> parse_duration(std::string_view text) {
  const auto refuse = [&] {
    return bad_input(fmt::format("\"{}\" is not a length of time", text),
                     "Write a number and a unit, as in 90s, 5m, 12h or 7d.");
  };
  const std::string lowered = lower_case(trimmed(text));
  double milliseconds = 0;
  for (std::string_view rest = lowered; !rest.empty();) {
    const auto amount = parse_number(take(rest, "0123456789."));
    const auto unit = duration_unit(take(rest, "abcdefghijklmnopqrstuvwxyz"));
    if (!amount || !unit) return refuse();
    milliseconds += *amount * static_cast<double>(unit->count());
  }
  const auto longest = static_cast<double>(kPlausibleTimes.length().count());
  if (milliseconds < 1 || milliseconds > longest) return refuse();
  return Duration{std::llround(milliseconds)};
}

std::string format_duration(Duration duration) {
  struct Unit {
    Duration length;
    char symbol;
  };
  constexpr Unit kUnits[] = {{kDay, 'd'}, {kHour, 'h'}, {kMinute, 'm'}, {kSecond, 's'}};
  for (std::size_t large = 0; large + 1 < std::size(kUnits); ++large) {
    if (duration < kUnits[large].length) continue;
    std::string text = fmt::format("{}{}", duration / kUnits[large].length, kUnits[large].symbol);
    const Unit& small = kUnits[large + 1];
    const auto rest = (duration % kUnits[large].length) / small.length;
    if (rest > 0) text += fmt::format(" {}{}", rest, small.symbol);
    return text;
  }
  return fmt::format("{:g}s", static_cast<double>(duration.count()) / 1000);
}

Instant current_time() {
  return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
}

}  // namespace gputally
