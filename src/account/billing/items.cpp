#include "account/billing/items.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace gputally::billing {
namespace {

// Leaves room to multiply a weight by any count of minor units.
constexpr Fine kMostWeight = Fine{1} << 62;

Fine sum_of_all(const std::vector<Fine>& weights) {
  return std::accumulate(weights.begin(), weights.end(), Fine{0});
}

// Works down claims that are sorted by kind and key. Level 0 is the kind.
class Divider {
 public:
  Divider(std::span<const Claim> claims, const Currency& currency)
      : claims_(claims), currency_(&currency), shares_(claims.size()) {}

  void hand_out(Money total, std::span<const std::size_t> places, std::size_t level) {
    if (places.size() == 1) {
      shares_[places.front()] = total;
      return;
    }
    std::vector<std::span<const std::size_t>> groups;
    std::vector<Fine> weights;
    for (std::size_t first = 0, end = 0; first < places.size(); first = end) {
      weights.push_back(claims_[places[first]].weight);
      for (end = first + 1; end < places.size() && alike(places[first], places[end], level);
           ++end) {
        weights.back() += claims_[places[end]].weight;
      }
      groups.push_back(places.subspan(first, end - first));
    }
    const std::vector<Money> parts = divide(total, std::move(weights), *currency_);
    for (std::size_t group = 0; group < groups.size(); ++group) {
      hand_out(parts[group], groups[group], level + 1);
    }
  }

  std::vector<Money> shares() && { return std::move(shares_); }

 private:
  [[nodiscard]] bool alike(std::size_t a, std::size_t b, std::size_t level) const {
    const Item& first = *claims_[a].item;
    const Item& second = *claims_[b].item;
    if (level == 0) return first.kind == second.kind;
    return level <= first.key.size() && first.key[level - 1] == second.key[level - 1];
  }

  std::span<const Claim> claims_;
  const Currency* currency_;
  std::vector<Money> shares_;
};

}  // namespace

void Item::add(const Item& other) {
  time += other.time;
  estimated += other.estimated;
  activity.add(other.activity);
  if (other.millijoules) millijoules = millijoules.value_or(0) + *other.millijoules;
  exact += other.exact;
  if (!other.cost) cost.reset();
  if (cost) cost->nanos += other.cost->nanos;
}

Figures Item::figures() const {
  Figures figures{.gpu_hours = records::gpu_hours(time),
                  .estimated_gpu_hours = records::gpu_hours(estimated),
                  .busy_gpu_hours = activity.busy_gpu_hours(),
                  .activity = activity.means(),
                  .cost = cost};
  if (millijoules) figures.kilowatt_hours = static_cast<double>(*millijoules) / kMillijoulesPerKwh;
  return figures;
}

std::vector<Money> divide(Money total, std::vector<Fine> weights, const Currency& currency) {
  if (sum_of_all(weights) == 0) std::ranges::fill(weights, 1);
  int shift = 0;
  for (Fine sum = sum_of_all(weights); sum > kMostWeight; sum >>= 1) {
    ++shift;
  }
  for (Fine& weight : weights) {
    weight >>= shift;
  }
  const Fine whole = sum_of_all(weights);
  const Fine unit = minor_unit(currency);
  // A credit is divided as the charge that it cancels is.
  const int sign = total.nanos < 0 ? -1 : 1;
  const Money size{total.nanos * sign};
  const __int128 units = size.nanos / (unit / kFinePerNano);
  std::vector<Fine> parts;
  parts.reserve(weights.size());
  for (const Fine weight : weights) {
    const __int128 product = units * weight;
    parts.push_back((product / whole * unit) + (product % whole * unit / whole));
  }
  std::vector<Money> shares = apportion(size, parts, currency);
  for (Money& share : shares) {
    share.nanos *= sign;
  }
  return shares;
}

std::vector<Money> divide_among(Money total, std::span<const Claim> claims,
                                const Currency& currency) {
  if (claims.empty()) return {};
  std::vector<std::size_t> places(claims.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, {}, [&](std::size_t place) {
    return std::tie(claims[place].item->kind, claims[place].item->key);
  });
  Divider divider(claims, currency);
  divider.hand_out(total, places, 0);
  return std::move(divider).shares();
}

}  // namespace gputally::billing
