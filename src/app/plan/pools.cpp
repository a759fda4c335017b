#include "app/plan/pools.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "app/job_file/cells.h"
#include "base/config/document.h"
#include "base/core/spelling.h"
#include "base/core/text.h"
#include "base/tables/table.h"

namespace gputally::plan {
namespace {

using planning::Pool;
using Kind = TypedTime::Kind;

constexpr std::size_t kMostRows = 100'000;
constexpr std::size_t kMostSteps = 200'000;

enum Column : std::uint8_t { kFrom, kUntil, kGpus, kModel };

struct Row {
  std::string place;
  TypedTime from;
  std::optional<TypedTime> until;
  int free = 0;
};

struct ModelRows {
  std::string model;
  std::vector<Row> rows;
};

Result<Row> row_of(const tables::Row& cells, const Calendar& calendar, Instant now) {
  const auto time = [&](Column column) -> Result<TypedTime> {
    Result<TypedTime> read = parse_typed_time(cells.text(column), calendar, now);
    if (!read) return cells.refuse(column, read.error().message, read.error().hint);
    if (read->kind == Kind::relative) return TypedTime{.instant = now + read->offset};
    return read;
  };
  Row row{.from = TRY(time(kFrom))};
  if (!cells.text(kUntil).empty()) row.until = TRY(time(kUntil));
  const Result<int> free = parse_gpus(cells.text(kGpus), 0, planning::kMostGpus);
  if (!free) return cells.refuse(kGpus, free.error().message, free.error().hint);
  row.free = *free;
  return row;
}

Result<std::vector<ModelRows>> read_rows(const std::string& path, const Calendar& calendar,
                                         Instant now) {
  const tables::Layout layout{.columns = {{{"from", "start", "time"}, true},
                                          {{"until", "to", "end"}},
                                          {{"gpus", "free", "free_gpus", "available"}, true},
                                          {{"model", "gpu_model", "gpu_type"}}}};
  std::vector<ModelRows> models;
  std::size_t count = 0;
  const auto sink = [&](const tables::Row& cells) -> Result<void> {
    if (++count > kMostRows) return cells.refuse("more than 100,000 rows", "Join equal rows.");
    Row row = TRY(row_of(cells, calendar, now));
    row.place = fmt::format("{}:{}", printable(path), cells.line());
    auto model = std::ranges::find_if(models, [&](const ModelRows& one) {
      return equal_ignoring_case(one.model, cells.text(kModel));
    });
    if (model == models.end()) model = models.insert(model, {std::string(cells.text(kModel))});
    if (!model->rows.empty() && model->rows.front().from.kind != row.from.kind) {
      return cells.refuse("rows with dates are mixed with rows for every day",
                          "Give all rows of a model a date, or none.");
    }
    model->rows.push_back(std::move(row));
    return {};
  };
  TRY(tables::read_table_file(path, layout, sink));
  if (models.empty()) return bad_input(printable(path) + ": has no rows", "Add from and gpus.");
  return models;
}

// A row on one of its days. Without an end it lasts until the next.
struct Stretch {
  const Row* row = nullptr;
  Instant start;
  std::optional<Instant> end;
};

Stretch stretch_of(const Row& row, Instant day, const Calendar& calendar) {
  Stretch stretch{&row, row.from.resolved(day, calendar)};
  if (!row.until) return stretch;
  TypedTime until = *row.until;
  stretch.end = until.resolved(stretch.start, calendar);
  if (until.kind == Kind::clock && *stretch.end <= stretch.start) {
    until.offset += until.period();
    stretch.end = until.resolved(stretch.start, calendar);
  }
  return stretch;
}

std::vector<Stretch> stretches_of(const std::vector<Row>& rows, Interval horizon,
                                  const Calendar& calendar) {
  const bool daily = rows.front().from.kind == Kind::clock;
  std::vector<Stretch> stretches;
  Instant day = calendar.day_of(horizon.start - 7 * kDay).start;
  do {
    for (const Row& row : rows) {
      const TypedTime morning{.kind = Kind::clock, .weekday = row.from.weekday};
      const bool is_its_day = row.from.weekday == 0 || morning.resolved(day, calendar) == day;
      if (is_its_day) stretches.push_back(stretch_of(row, day, calendar));
    }
    day = calendar.day_of(day).end;
  } while (daily && day < horizon.end && stretches.size() < kMostSteps);
  std::ranges::stable_sort(stretches, {}, &Stretch::start);
  if (daily && !stretches.back().end) stretches.back().end = day;
  return stretches;
}

// Where no row says otherwise, no card is free.
Result<std::vector<planning::Taken>> taken_of(const std::vector<Stretch>& stretches, int gpus) {
  std::vector<planning::Taken> taken{{kDistantPast, gpus}};
  const Stretch* last = nullptr;
  for (const Stretch& stretch : stretches) {
    const Row& row = *stretch.row;
    if (stretch.end && *stretch.end <= stretch.start) {
      return bad_input(row.place + ": until is not after from", "Check both times.");
    }
    if (last != nullptr && (stretch.start == last->start || stretch.start < last->end)) {
      return bad_input(fmt::format("{}: its time overlaps that of {}", row.place, last->row->place),
                       "Give each time one row, with all the cards that are free then.");
    }
    if (row.free > gpus) {
      return bad_input(
          fmt::format("{}: {} cards are free in a pool of {}", row.place, row.free, gpus),
          "Raise --gpus, or leave it out.");
    }
    taken.push_back({stretch.start, gpus - row.free});
    if (stretch.end) taken.push_back({*stretch.end, gpus});
    last = &stretch;
  }
  return taken;
}

}  // namespace

Result<Pool> parse_pool(std::string_view text) {
  std::string_view count = text;
  std::string_view model;
  if (const std::size_t mark = text.find_first_of("=:"); mark != std::string_view::npos) {
    model = text.substr(0, mark);
    count = text.substr(mark + 1);
    if (text[mark] == ':' && parse_number(trimmed(model))) std::swap(model, count);
  } else if (const std::size_t times = text.find_first_of("xX ");
             times != std::string_view::npos && !parse_gpus(text, 1, planning::kMostGpus)) {
    count = text.substr(0, times);
    model = trimmed(text.substr(times));
    if (lower_case(model).starts_with('x')) model.remove_prefix(1);
  }
  return Pool{.model = std::string(trimmed(model)),
              .gpus = TRY(parse_gpus(count, 1, planning::kMostGpus))};
}

Result<Pools> parse_pools(const std::vector<std::string>& texts) {
  Pools pools;
  for (const std::string& text : texts) {
    Result<Pool> pool = parse_pool(text);
    if (!pool) return std::unexpected(pool.error().at("--gpus"));
    const auto clashes = [&](const Pool& other) {
      return other.model.empty() || pool->model.empty() ||
             equal_ignoring_case(other.model, pool->model);
    };
    if (std::ranges::any_of(pools, clashes)) {
      return bad_input(fmt::format("--gpus: {} counts cards a second time", config::quote(text)),
                       "Give one number, or one for each model, as in --gpus H100=8,L4=4.");
    }
    pools.push_back(*std::move(pool));
  }
  return pools;
}

Interval horizon_of(const std::vector<planning::Job>& jobs) {
  constexpr Duration kRoomToDelay = 14 * kDay;
  constexpr Duration kLongest = 730 * kDay;
  const Instant start = std::ranges::min(jobs, {}, &planning::Job::ready).ready;
  const Instant end = std::ranges::max(jobs, {}, &planning::Job::deadline).deadline;
  return {start, std::min(end, start + kLongest) + kRoomToDelay};
}

Result<Pools> read_capacity_table(const std::string& path, const Pools& sizes, Interval horizon,
                                  const Calendar& calendar, Instant now) {
  const std::vector<ModelRows> models = TRY(read_rows(path, calendar, now));
  Pools pools;
  for (const ModelRows& model : models) {
    pools.push_back({model.model, std::ranges::max(model.rows, {}, &Row::free).free});
  }
  pools = TRY(resized(std::move(pools), sizes));
  for (std::size_t index = 0; index < models.size(); ++index) {
    Pool& pool = pools[index];
    pool.taken = TRY(taken_of(stretches_of(models[index].rows, horizon, calendar), pool.gpus));
  }
  return pools;
}

Result<Pools> resized(Pools pools, const Pools& sizes) {
  std::vector<std::string> models;
  for (const Pool& pool : pools) {
    models.push_back(printable(pool.model));
  }
  for (const Pool& size : sizes) {
    const auto is_meant = [&](const Pool& pool) { return suits(pool, {.model = size.model}); };
    const auto found = std::ranges::find_if(pools, is_meant);
    if (std::ranges::count_if(pools, is_meant) > 1) {
      return bad_input(fmt::format("--gpus: there are cards of {}", list_names(models)),
                       fmt::format("Name one model in full, as in --gpus '{}={}'.",
                                   printable(found->model), size.gpus));
    }
    if (found == pools.end()) {
      pools.push_back(size);
      continue;
    }
    found->gpus = size.gpus;
    if (found->model.empty()) found->model = size.model;
  }
  return pools;
}

}  // namespace gputally::plan
