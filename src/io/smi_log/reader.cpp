#include "io/smi_log/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/core/spelling.h"
#include "base/core/text.h"
#include "io/smi_log/fields.h"

namespace gputally::smi_log {
namespace {

using tables::Row;

// nvidia-smi stamps each card as it comes to it, so the rows of one round differ a little.
constexpr Duration kLongestRound = 2 * kSecond;
// Rows that are closer than this, with nothing to tell them apart, may be several cards.
constexpr Duration kShortestLoop = Duration{900};

constexpr const char* kAddUuid = "Add uuid to --query-gpu, and keep one log for each machine.";

struct Card {
  std::string host;
  std::string model;
  bool has_uuid = false;
  bool anonymous = false;  // Not even its index is known.
  prometheus::SeriesName name;
  std::array<std::optional<prometheus::Samples*>, kMeasures.size()> series;  // Null if unwanted.

  std::size_t rows = 0;
  Instant latest = kDistantPast;
  Instant previous = kDistantPast;
  double previous_sum = 0;
  Instant round = kDistantPast;
};

// The file stands for its machine: "logs/gpu-7.csv.gz" is gpu-7, unless another file has that name.
std::string host_of_file(const std::string& place, Findings& findings) {
  std::filesystem::path name = std::filesystem::path(place).filename();
  if (name.extension() == ".gz") name = name.stem();
  const auto& [host, file] = *findings.files_by_host.emplace(name.stem(), place).first;
  return file == place ? host : place;
}

// What tells a card from the others of its machine.
std::string_view local_id(const Row& row) {
  for (const Field field : {kBus, kIndex}) {
    if (!known_text(row, field).empty()) return row.text(field);
  }
  const std::string_view serial = known_text(row, kSerial);
  return serial.find_first_not_of('0') == std::string_view::npos ? std::string_view() : serial;
}

// Tells a repeated row from another card's.
double sum_of(const Values& values) {
  double sum = 0;
  for (const std::optional<double>& value : values) {
    if (value && *value > 0) sum += *value;
  }
  return sum;
}

class LogReader {
 public:
  LogReader(const std::string& place, const Options& options, prometheus::SeriesTable& table,
            Findings& findings)
      : place_(place),
        file_host_(host_of_file(place, findings)),
        options_(options),
        table_(table),
        findings_(findings) {}

  Result<void> add(const Row& row) {
    const Values values = TRY(read_values(row));
    TRY(check_end(row));
    if (const Result<void> timing = table_.note_timing(row.has(kTimestamp)); !timing) {
      return row.refuse(timing.error().message, timing.error().hint);
    }
    Card& card = *TRY(card_of(row));
    const Instant time = row.has(kTimestamp) ? TRY(time_of(row, card)) : options_.untimed;
    if (card.rows > 0 && !card.has_uuid) TRY(check_same_card(row, card, time, sum_of(values)));
    repeats_untimed_ = repeats_untimed_ || (card.rows > 0 && !row.has(kTimestamp));

    card.round = round_of(card, time);
    card.latest = std::max(card.latest, time);
    card.previous = time;
    card.previous_sum = sum_of(values);
    ++card.rows;
    return store(card, values, row.has(kTimestamp));
  }

  Result<void> finish() {
    if (cards_.empty()) {
      return bad_input(place_ + ": the log has a header and no rows",
                       "Check that nvidia-smi ran, and has written its output.");
    }
    if (repeats_untimed_) {
      findings_.warnings.push_back(fmt::format(
          "{} lists its cards more than once, but has no timestamps, so only the last row of each "
          "is billed, as a snapshot. Add timestamp to --query-gpu to bill the whole log.",
          place_));
    }
    const auto is_guessed = [](const auto& entry) {
      return entry.second.anonymous && entry.second.rows > 1;
    };
    if (std::ranges::any_of(cards_, is_guessed)) {
      findings_.warnings.push_back(fmt::format(
          "{} does not say which card a row is about. Its rows are a second or more apart, so they "
          "are billed as one card. Add uuid to --query-gpu to be sure.",
          place_));
    }
    return {};
  }

 private:
  // Half an identifier would make another card, where half a number only spoils one reading.
  Result<void> check_end(const Row& row) {
    const std::optional<Field> field = doubtful_end(row);
    if (!field) return {};
    const auto refusal =
        row.refuse("the last line has no line end, so it may be cut short",
                   "Remove the line, or if it is whole, end it with `echo >> FILE`.");
    if (*field < kName) return refusal;
    findings_.warnings.push_back(fmt::format("{}. Its last value was used as it stands. {}",
                                             refusal.error().message, refusal.error().hint));
    return {};
  }

  Result<Card*> card_of(const Row& row) {
    const bool names_host = !known_text(row, kHost).empty();
    const std::string_view host = names_host ? row.text(kHost) : std::string_view(file_host_);
    const std::string_view local = local_id(row);
    const std::string slot = fmt::format("{}/{}", host, local.empty() ? "0" : local);
    std::string id(known_text(row, kUuid));
    const bool has_uuid = !id.empty();
    if (has_uuid && !local.empty()) uuids_[slot] = id;
    if (!has_uuid) {
      if (local.empty() && row.has(kUuid)) {
        return row.refuse(kUuid, "it is unknown, and nothing else tells the cards apart",
                          "Remove the line, or add pci.bus_id to --query-gpu.");
      }
      // A card that has fallen off the bus no longer gives its UUID.
      const auto known = uuids_.find(slot);
      id = known == uuids_.end() ? slot : known->second;
    }
    const auto [entry, is_new] = cards_.try_emplace(id);
    Card& card = entry->second;
    if (!is_new) return &card;

    card = {.host = std::string(host),
            .model = std::string(known_text(row, kName)),
            .has_uuid = has_uuid,
            .anonymous = !has_uuid && local.empty()};
    if (!names_host) {
      // A machine's rotated logs have different names.
      if (has_uuid) card.host = findings_.hosts_by_uuid.emplace(id, host).first->second;
      if (!has_uuid) findings_.files_without_uuids.insert(place_);
    }
    card.name.labels = {{"Hostname", card.host},
                        {"UUID", id},
                        {"gpu", std::string(known_text(row, kIndex))},
                        {"modelName", card.model}};
    std::erase_if(card.name.labels, [](const auto& label) { return label.value.empty(); });
    return &card;
  }

  // When clocks go back, an hour of local time comes twice, and the log's order tells which is
  // meant.
  [[nodiscard]] Result<Instant> time_of(const Row& row, const Card& card) const {
    const Calendar& calendar = options_.calendar;
    const Instant time = TRY(row.time(kTimestamp, calendar));
    const bool repeated_hour = time < card.previous && calendar.format(time, "%H:%M") ==
                                                           calendar.format(time + kHour, "%H:%M");
    return repeated_hour ? time + kHour : time;
  }

  // Without a UUID, two cards can pass for one, and the bill would be too small.
  static Result<void> check_same_card(const Row& row, const Card& card, Instant time, double sum) {
    const std::string_view model = known_text(row, kName);
    const bool other_model = !model.empty() && !card.model.empty() && model != card.model;
    if (card.anonymous && (other_model || abs(time - card.previous) < kShortestLoop)) {
      return row.refuse("the log does not say which card a row is about", kAddUuid);
    }
    const bool same_moment =
        row.has(kTimestamp) && time == card.previous && sum != card.previous_sum;
    if (card.rows > 1 && card.previous == card.latest && time < card.previous - kMinute) {
      return row.refuse(
          "time goes back, so the log may hold several machines that it cannot tell apart",
          fmt::format("{} If the clocks were put back, give --timezone.", kAddUuid));
    }
    if (!other_model && !same_moment) return {};
    return row.refuse(
        fmt::format("card {} {}, so the log may hold several machines that it cannot tell apart",
                    printable(local_id(row)),
                    other_model ? "changes its model" : "is logged twice for the same time"),
        kAddUuid);
  }

  // The cards of one round share its first time, so that all of them cover the same window.
  Instant round_of(const Card& card, Instant time) {
    Instant& round = rounds_.try_emplace(card.host, time).first->second;
    if (card.round == round || abs(time - round) > kLongestRound) round = time;
    return round;
  }

  Result<void> store(Card& card, const Values& values, bool timed) {
    for (std::size_t i = 0; i < kMeasures.size(); ++i) {
      const std::optional<double> value = values[i];
      std::optional<prometheus::Samples*>& series = card.series[i];
      if (!value) continue;
      if (!series) {
        card.name.metric = kMeasures[i].metric;
        series = TRY(table_.columns_of(card.name));
      }
      prometheus::Samples* samples = *series;
      if (samples == nullptr) {
        table_.note_unwanted(1);
        continue;
      }
      if (!timed) *samples = {};
      samples->times.push_back(card.round);
      samples->values.push_back(*value);
    }
    return {};
  }

  const std::string& place_;
  std::string file_host_;
  const Options& options_;
  prometheus::SeriesTable& table_;
  Findings& findings_;

  std::map<std::string, Card> cards_;
  std::map<std::string, std::string> uuids_;  // By host and local id.
  std::map<std::string, Instant> rounds_;     // By host.
  bool repeats_untimed_ = false;
};

}  // namespace

std::vector<std::string> Findings::all_warnings() const {
  std::vector<std::string> all = warnings;
  if (files_without_uuids.size() > 1) {
    all.push_back(fmt::format(
        "{} have no UUIDs, so each is taken for a machine of its own. If they are one machine's "
        "logs, its cards are counted more than once: join them with cat, oldest first.",
        list_names({files_without_uuids.begin(), files_without_uuids.end()})));
  }
  return all;
}

bool is_log(std::string_view start, const Options& options) {
  if (start.starts_with(prometheus::kByteOrderMark)) start.remove_prefix(3);
  start = trimmed(start);
  const std::string_view first = start.substr(0, start.find_first_of("\r\n"));
  const bool is_metrics = first.contains('{') || (first.starts_with('[') && !first.contains(',')) ||
                          first.starts_with("# HELP") || first.starts_with("# TYPE");
  if (is_metrics) return false;
  const bool is_row = !options.columns.empty() || first.contains(',');
  return (is_row && !first.starts_with('#')) || tables::has_header(start, layout({}));
}

Result<void> read_log(prometheus::Input& input, const std::string& place, const Options& options,
                      prometheus::SeriesTable& table, Findings& findings) {
  const bool has_header = tables::has_header(input.head(), layout({}));
  if (!has_header && options.columns.empty()) {
    return bad_input(place + ":1: this is not metrics, and no header names nvidia-smi's fields",
                     "If it is a log made with noheader, give the list from --query-gpu, as in "
                     "--columns timestamp,uuid,utilization.gpu,memory.used.");
  }
  ++findings.logs;
  LogReader reader(place, options, table, findings);
  TRY(tables::read_table([&](std::span<char> buffer) { return input.read(buffer); }, place,
                         layout(options.columns), [&](const Row& row) { return reader.add(row); }));
  return reader.finish();
}

}  // namespace gputally::smi_log
