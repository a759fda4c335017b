#include "account/ledger/merge.h"

#include <algorithm>
#include <map>
#include <string>

#include "account/ledger/balance.h"

namespace gputally::ledger {
namespace {

using records::Period;
using records::Record;

bool is_unknown(const Record& record) {
  return record.line->kind == records::Kind::unknown;
}

// When each node and card is spoken for. Requests are drawn across a node's cards, so two accounts
// of one node cannot be mixed; and a card must not count again under another name for its node.
class Occupancy {
 public:
  void add(const Record& record) {
    by_node_[record.line->node->name].push_back(record.interval);
    if (!record.line->card->uuid.empty()) {
      by_card_[record.line->card->uuid].push_back(record.interval);
    }
  }

  [[nodiscard]] Intervals of_card(const Record& record) const {
    return united(find(by_card_, record.line->card->uuid));
  }

  [[nodiscard]] Intervals of_node_or_card(const Record& record) const {
    std::vector<Interval> taken = find(by_node_, record.line->node->name);
    std::ranges::copy(of_card(record), std::back_inserter(taken));
    return united(std::move(taken));
  }

 private:
  using ByName = std::map<std::string, std::vector<Interval>>;

  static std::vector<Interval> find(const ByName& by_name, const std::string& name) {
    const auto found = by_name.find(name);
    return found == by_name.end() ? std::vector<Interval>{} : found->second;
  }

  ByName by_node_;
  ByName by_card_;
};

// Totals are not kept by the minute, so a piece of a record gets its proportion of them.
Record piece_of(const Record& whole, Interval part) {
  const auto in_proportion = [&](std::int64_t amount) {
    return static_cast<std::int64_t>(records::TotalGpuTime{amount} * part.length().count() /
                                     whole.interval.length().count());
  };
  Record piece = whole;
  piece.interval = part;
  for (records::Amounts& amounts : piece.amounts) {
    amounts = {in_proportion(amounts.time), in_proportion(amounts.busy),
               in_proportion(amounts.millijoules)};
  }
  for (records::Reading& reading : piece.readings) {
    reading.known = Duration{in_proportion(reading.known.count())};
  }
  const Instant first = floor_to(whole.interval.start, kMinute);
  for (records::MinuteSignal& signal : piece.minutes) {
    signal.values.resize((ceil_to(part.end, kMinute) - first) / kMinute);
    signal.values.erase(signal.values.begin(),
                        signal.values.begin() + (part.start - first) / kMinute);
  }
  return piece;
}

void add_outside(const Record& record, const Intervals& taken, std::vector<Record>& records) {
  for (const Interval& part : without({record.interval}, taken)) {
    records.push_back(piece_of(record, part));
  }
}

// What is known comes before what is unknown, and within each the richer hour before the poorer.
std::vector<Record> merged_records(const Period& richer, const Period& poorer) {
  std::vector<Record> kept;
  Occupancy occupied;
  const auto occupy_from = [&](std::size_t first) {
    for (std::size_t i = first; i < kept.size(); ++i) {
      occupied.add(kept[i]);
    }
    return kept.size();
  };
  std::ranges::copy_if(richer.records, std::back_inserter(kept), std::not_fn(is_unknown));
  std::size_t counted = occupy_from(0);
  for (const Record& record : poorer.records) {
    if (!is_unknown(record)) add_outside(record, occupied.of_node_or_card(record), kept);
  }
  counted = occupy_from(counted);
  for (const Record& record : richer.records) {
    if (is_unknown(record)) add_outside(record, occupied.of_card(record), kept);
  }
  occupy_from(counted);
  for (const Record& record : poorer.records) {
    if (!is_unknown(record)) continue;
    // Where the richer hour has samples and leaves the card out, it knows that the card was gone.
    std::vector<Interval> taken = occupied.of_node_or_card(record);
    std::ranges::copy(richer.covered, std::back_inserter(taken));
    add_outside(record, united(std::move(taken)), kept);
  }
  return kept;
}

}  // namespace

Period merge_hours(Period stored, Period fresh) {
  const bool fresh_wins = std::tie(fresh.samples, fresh.samples_around) >=
                          std::tie(stored.samples, stored.samples_around);
  Period& richer = fresh_wins ? fresh : stored;
  const Period& poorer = fresh_wins ? stored : fresh;

  richer.records = merged_records(richer, poorer);
  for (records::Waiting waiting : poorer.waiting) {
    for (const Interval& part : without({waiting.interval}, richer.covered)) {
      waiting.interval = part;
      richer.waiting.push_back(waiting);
    }
  }
  std::ranges::copy(poorer.covered, std::back_inserter(richer.covered));
  richer.covered = united(std::move(richer.covered));
  put_in_order(richer);
  rebalance(richer);
  return std::move(richer);
}

}  // namespace gputally::ledger
