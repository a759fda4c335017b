#include "account/traces/recording.h"

#include <fmt/core.h>

#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <tuple>

#include "account/traces/hash_tally.h"
#include "base/core/large_lists.h"
#include "base/core/text.h"

namespace gputally::traces {
namespace {

// What is longer is no name, and may be a prompt.
constexpr std::size_t kLongestName = 200;

struct Hash {
  using is_transparent = void;
  std::size_t operator()(std::string_view text) const { return otlp::stable_hash(text); }
  std::size_t operator()(otlp::Id id) const { return id.high * 31 + id.low; }
};

}  // namespace

struct Recording::Indexes {
  boost::unordered_flat_map<std::string, Name, Hash, std::equal_to<>> names;
  boost::unordered_flat_map<otlp::Id, std::uint32_t, Hash> traces;
  std::uint32_t latest_trace = 0;
  std::map<Origin, std::uint32_t> origins = {{Origin{}, 0}};
};

struct HashTally::Table {
  boost::unordered_flat_map<std::uint64_t, std::uint32_t> numbers;
};

HashTally::HashTally() : table_(std::make_unique<Table>()) {}
HashTally::~HashTally() = default;

std::uint32_t& HashTally::operator[](std::uint64_t hash) {
  return table_->numbers[hash];
}

std::size_t HashTally::size() const {
  return table_->numbers.size();
}

void HashTally::forget_if(const std::function<bool(std::uint32_t)>& is_stale) {
  erase_if(table_->numbers, [&](const auto& entry) { return is_stale(entry.second); });
}

void Spans::add_page() {
  std::vector<Span>& page = pages_.emplace_back();
  // Most recordings are small, and touch only the start of their first page.
  if (pages_.size() == 1) {
    page.reserve(kPage);
  } else {
    reserve_large(page, kPage);
  }
}

Recording::Recording() : indexes_(std::make_unique<Indexes>()) {}
Recording::Recording(Recording&&) noexcept = default;
Recording& Recording::operator=(Recording&&) noexcept = default;
Recording::~Recording() = default;

Name Recording::name(std::string_view text) {
  if (text.empty()) return 0;
  text = text.substr(0, kLongestName);
  if (const auto known = indexes_->names.find(text); known != indexes_->names.end()) {
    return known->second;
  }
  // Spellings that differ only in what cannot be shown are one name.
  const auto [clean, is_new] = indexes_->names.try_emplace(printable(text), names.size());
  const Name found = clean->second;
  if (is_new) names.push_back(clean->first);
  indexes_->names.try_emplace(std::string(text), found);
  return found;
}

std::uint32_t Recording::origin(const Origin& origin) {
  const auto [found, is_new] = indexes_->origins.try_emplace(origin, origins.size());
  if (is_new) origins.push_back(origin);
  return found->second;
}

std::uint32_t Recording::trace(otlp::Id id, std::string_view spelling) {
  // A trace's spans mostly come together, and a batch's traces are looked up twice in one order.
  std::uint32_t& latest = indexes_->latest_trace;
  if (latest < traces.size() && traces[latest].id == id) return latest;
  if (latest + 1 < traces.size() && traces[latest + 1].id == id) return ++latest;
  const auto [found, is_new] = indexes_->traces.try_emplace(id, traces.size());
  latest = found->second;
  if (!is_new) return latest;
  // No other trace has this spelling, so the index of names is spared a million of them.
  if (!spelling.empty()) names.push_back(printable(spelling.substr(0, kLongestName)));
  traces.push_back({id, spelling.empty() ? 0 : static_cast<Name>(names.size() - 1)});
  return latest;
}

std::uint32_t Recording::add_source(Source source) {
  sources.push_back(std::move(source));
  return sources.size() - 1;
}

void Recording::add(const Span& span) {
  std::int64_t& start = traces[span.trace].start;
  if (span.start != 0 && (start == 0 || span.start < start)) start = span.start;
  spans.push_back(span);
}

void Recording::close() {
  indexes_.reset();
}

std::string Recording::describe(Place place) const {
  const Source& source = sources[place.source];
  if (source.counts == Source::Counts::nothing) return source.name;
  if (source.counts == Source::Counts::lines) return fmt::format("{}:{}", source.name, place.line);
  return fmt::format("{}: record {}", source.name, place.line);
}

std::string Recording::describe(const Span& span) const {
  return fmt::format("{}: span {} of trace {}", describe(span.place), otlp::to_hex(span.id),
                     trace_id(span.trace));
}

std::string Recording::trace_id(std::uint32_t trace) const {
  const TraceKey& key = traces[trace];
  return key.spelling != 0 ? names[key.spelling] : otlp::to_hex(key.id);
}

bool is_better_copy(const Span& a, const Span& b, const Recording& recording) {
  const auto fullness = [&](const Span& span) {
    const records::Tokens tokens = span.tokens.wide();
    // The later parts only make the choice the same in any order of arrival.
    return std::tuple(span.usage_known, span.end, tokens.input() + tokens.output, span.tokens,
                      span.failed, span.parent, std::string_view(recording.names[span.model]),
                      std::string_view(recording.names[span.name]));
  };
  return fullness(a) > fullness(b);
}

}  // namespace gputally::traces
