#include "app/queries/bill_charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "app/queries/figures_words.h"
#include "base/render/charts.h"
#include "base/render/numbers.h"

namespace gputally::queries {
namespace {

using billing::Trend;
using records::Kind;
using records::Signal;

bool runs_over_time(const billing::Bill& bill) {
  return has_trend(bill) && !bill.scope.snapshot && bill.trend->steps.size() > 1;
}

// A team or a platform line, with its cost or GPU-hours in each step.
struct Layer {
  std::string name;
  std::string colour;
  std::vector<double> amounts;

  [[nodiscard]] double total() const { return std::reduce(amounts.begin(), amounts.end()); }
  void add(const std::vector<double>& more) {
    amounts.resize(more.size());
    std::ranges::transform(amounts, more, amounts.begin(), std::plus{});
  }
};

std::string colour_of(Kind platform_line) {
  if (platform_line == Kind::unattributed) return "dark";
  if (platform_line == Kind::driver) return "grey";
  return platform_line == Kind::free ? "faint" : "hatched";
}

// Gives the largest teams a colour each and makes one layer of the others.
void fold_small_teams(std::vector<Layer>& teams) {
  constexpr std::size_t kColours = std::size(render::kPalette);
  std::ranges::sort(teams, {},
                    [](const Layer& team) { return std::pair(-team.total(), team.name); });
  if (teams.size() > kColours + 1) {
    Layer others{.name = fmt::format("{} other teams", teams.size() - kColours)};
    for (; teams.size() > kColours; teams.pop_back()) {
      others.add(teams.back().amounts);
    }
    teams.push_back(std::move(others));
  }
  for (std::size_t rank = 0; rank < teams.size(); ++rank) {
    teams[rank].colour = rank < kColours ? render::kPalette[rank] : "rest";
  }
}

std::vector<Layer> layers_of(const billing::Bill& bill) {
  std::vector<Layer> layers;
  std::vector<Layer> platform;
  for (const Trend::Band& band : bill.trend->bands) {
    const std::vector<double>& amounts = is_priced(bill) ? band.cost : band.gpu_hours;
    if (!is_charged(band.kind)) {
      platform.push_back({std::string(records::name_of(band.kind)), colour_of(band.kind), amounts});
    } else if (auto team = std::ranges::find(layers, band.team, &Layer::name);
               team != layers.end()) {
      team->add(amounts);
    } else {
      layers.push_back({.name = band.team, .amounts = amounts});
    }
  }
  fold_small_teams(layers);
  layers.insert(layers.end(), platform.begin(), platform.end());
  std::erase_if(layers, [](const Layer& layer) { return layer.total() <= 0; });
  return layers;
}

// An amount as a rate, so that a short step stands as high as a long one. A step in which no card
// is known has no rate, unless a filter left them out.
std::optional<double> rate_of(std::optional<double> amount, const Trend::Step& step, Duration per,
                              const billing::Scope& scope) {
  if (step.gpu_hours <= 0 && !scope.filter_note.empty()) return 0;
  if (!amount || step.gpu_hours <= 0) return std::nullopt;
  return *amount * in_hours(per) / in_hours(step.interval.length());
}

std::string share_among(const std::vector<Layer>& layers, const Layer& layer) {
  double total = 0;
  for (const Layer& each : layers) {
    total += each.total();
  }
  return render::percent(layer.total() / total);
}

render::Markup team_bars(const std::vector<Layer>& layers) {
  std::vector<render::Bar> bars;
  bars.reserve(layers.size());
  for (const Layer& layer : layers) {
    bars.push_back({layer.name, layer.colour, layer.total(), share_among(layers, layer)});
  }
  return render::to_html(bars);
}

render::Markup team_areas(const billing::Bill& bill, const std::vector<Layer>& layers,
                          Duration per) {
  render::AreaChart chart{.description = "Teams over time",
                          .stacked = true,
                          .digits = is_priced(bill) ? bill.scope.currency.minor_digits : 1};
  for (const Layer& layer : layers) {
    render::Series series{layer.name, layer.colour, {}, share_among(layers, layer)};
    for (std::size_t step = 0; step < layer.amounts.size(); ++step) {
      series.values.push_back(
          rate_of(layer.amounts[step], bill.trend->steps[step], per, bill.scope));
    }
    chart.series.push_back(std::move(series));
  }
  return render::to_html(chart, timeline_of(bill));
}

}  // namespace

bool has_trend(const billing::Bill& bill) {
  return bill.trend && !bill.trend->steps.empty();
}

render::Timeline timeline_of(const billing::Bill& bill) {
  render::Timeline timeline{.calendar = bill.scope.calendar, .gaps = bill.scope.uncovered};
  for (const Trend::Step& step : bill.trend->steps) {
    timeline.steps.push_back(step.interval);
  }
  return timeline;
}

TeamChart team_chart(const billing::Bill& bill) {
  if (!has_trend(bill)) return {};
  const std::vector<Layer> layers = layers_of(bill);
  if (layers.empty()) return {};
  if (!runs_over_time(bill)) return {team_bars(layers), "Each one’s share of the total."};

  const bool daily = is_priced(bill) && bill.scope.window.length() > 2 * kDay;
  const std::string unit = is_priced(bill) ? bill.scope.currency.code : "GPU-hours";
  return {
      team_areas(bill, layers, daily ? kDay : kHour),
      fmt::format("{} per {}, with each one’s share of the total.", unit, daily ? "day" : "hour")};
}

render::Markup held_and_busy_chart(const billing::Bill& bill) {
  if (bill.total.gpu_hours <= 0) return {};
  const auto mean_of = [&](const char* name, const char* colour, std::optional<double> hours) {
    if (hours) *hours /= in_hours(bill.scope.window.length());
    return render::Bar{name, colour, hours, hours ? render::number(hours, 1) : "not reported"};
  };
  if (!runs_over_time(bill)) {
    return render::to_html({mean_of("Paid for", "faint", bill.total.gpu_hours),
                            mean_of("Held", "low", bill.held_gpu_hours),
                            mean_of("Busy", "high", bill.total.busy_gpu_hours)});
  }

  render::Series all{"Paid for", "faint"};
  render::Series held{"Held", "low"};
  render::Series busy{"Busy", "high"};
  for (const Trend::Step& step : bill.trend->steps) {
    all.values.push_back(rate_of(step.gpu_hours, step, kHour, bill.scope));
    held.values.push_back(rate_of(step.held_gpu_hours, step, kHour, bill.scope));
    busy.values.push_back(rate_of(step.busy_gpu_hours, step, kHour, bill.scope));
  }
  render::AreaChart chart{
      .description = "GPUs paid for, held and busy over time", .series = {all, held}, .digits = 1};
  if (bill.total.busy_gpu_hours) chart.series.push_back(busy);
  // A filter leaves only held time, which would hide the first series.
  if (!bill.scope.filter_note.empty()) chart.series.erase(chart.series.begin());
  return render::to_html(chart, timeline_of(bill));
}

render::Markup signal_chart(const billing::Bill& bill, Signal signal, const std::string& name) {
  const std::optional<double> mean = bill.total.activity[signal];
  if (!mean) return {};
  const bool is_power = signal == Signal::power;
  render::Series series{name, signal == Signal::busy ? "high" : "medium"};
  if (!runs_over_time(bill))
    return is_power ? render::Markup{} : render::meter(*mean, series.colour);
  for (const Trend::Step& step : bill.trend->steps) {
    std::optional<double> value = step.activity[signal];
    if (value && !is_power) *value *= 100;
    series.values.push_back(value);
  }
  // Fractions share one scale, so that the charts can be compared by eye.
  return render::to_html({.description = name + " over time",
                          .series = {series},
                          .small = true,
                          .least_top = 100,
                          .unit = is_power ? " W" : "%"},
                         timeline_of(bill));
}

}  // namespace gputally::queries
