#include "optimise/packing/pricing.h"

#include <algorithm>
#include <numeric>

namespace gputally::packing {
namespace {

// Some copies of a part, taken together or not at all.
struct Piece {
  std::size_t part = 0;
  std::int64_t copies = 0;
};

// Pieces of 1, 2, 4 and so on can make up any number of copies.
std::vector<Piece> pieces_of(const Stock& stock, const Counts& counts, const Counts& values) {
  std::vector<Piece> pieces;
  for (std::size_t part = 0; part < counts.size(); ++part) {
    if (values[part] == 0) continue;
    std::int64_t left = std::min(counts[part], stock.capacity / stock.parts[part].size);
    for (std::int64_t copies = 1; left > 0; copies *= 2) {
      pieces.push_back({part, std::min(copies, left)});
      left -= pieces.back().copies;
    }
  }
  return pieces;
}

// The best value for each amount of room, by dynamic programming over cells of `step`.
class Knapsack {
 public:
  // Rounded up, every answer fits the real card. Rounded down, none that fits is missed.
  enum class Rounding : std::uint8_t { up, down };

  Knapsack(const Stock& stock, const std::vector<Piece>& pieces, const Counts& values,
           std::int64_t step, Rounding rounding)
      : pieces_(&pieces),
        best_(static_cast<std::size_t>(stock.capacity / step) + 1),
        taken_(pieces.size() * best_.size()) {
    for (const Piece& piece : pieces) {
      const std::int64_t size = stock.parts[piece.part].size * piece.copies;
      const std::int64_t width = rounding == Rounding::up ? divided_up(size, step) : size / step;
      add(static_cast<std::size_t>(width), values[piece.part] * piece.copies);
    }
  }

  [[nodiscard]] std::int64_t most() const { return best_.back(); }

  [[nodiscard]] Pattern best_within(std::size_t room) const {
    Pattern pattern;
    for (std::size_t i = widths_.size(); i-- > 0;) {
      if (taken_[i * best_.size() + room] == 0) continue;
      const Piece& piece = (*pieces_)[i];
      pattern.insert(pattern.end(), static_cast<std::size_t>(piece.copies), piece.part);
      room -= widths_[i];
    }
    std::ranges::reverse(pattern);
    return pattern;
  }

 private:
  void add(std::size_t width, std::int64_t value) {
    std::uint8_t* taken = &taken_[widths_.size() * best_.size()];
    std::int64_t* best = best_.data();
    for (std::size_t room = best_.size(); room-- > width;) {
      const std::int64_t with = best[room - width] + value;
      taken[room] = with > best[room] ? 1 : 0;
      best[room] = std::max(best[room], with);
    }
    widths_.push_back(width);
  }

  const std::vector<Piece>* pieces_;
  std::vector<std::size_t> widths_;
  std::vector<std::int64_t> best_;
  std::vector<std::uint8_t> taken_;
};

Priced price_shares(const Stock& stock, const Counts& counts, const Counts& values, Grain grain) {
  const std::vector<Piece> pieces = pieces_of(stock, counts, values);
  if (pieces.empty()) return {};
  std::int64_t divisor = 0;
  for (const Piece& piece : pieces)
    divisor = std::gcd(divisor, stock.parts[piece.part].size);

  const std::int64_t work = grain == Grain::fine ? 1 << 26 : 1 << 21;
  const std::int64_t cells = work / std::max<std::int64_t>(std::ssize(pieces), 64);
  const std::int64_t step = divisor * divided_up(stock.capacity / divisor, cells);

  const Knapsack knapsack(stock, pieces, values, step, Knapsack::Rounding::up);
  Priced priced{.most = knapsack.most(), .exact = step == divisor};
  priced.patterns.push_back(knapsack.best_within(static_cast<std::size_t>(stock.capacity / step)));
  // The best card around each part too: many columns a round make for few rounds.
  for (std::size_t part = 0; part < counts.size(); ++part) {
    if (values[part] == 0 || counts[part] == 0) continue;
    const std::int64_t room = (stock.capacity - stock.parts[part].size) / step;
    Pattern pattern = knapsack.best_within(static_cast<std::size_t>(room));
    if (std::ranges::count(pattern, part) == counts[part]) continue;
    pattern.insert(std::ranges::upper_bound(pattern, part), part);
    priced.patterns.push_back(std::move(pattern));
  }
  if (!priced.exact) {
    priced.most = Knapsack(stock, pieces, values, step, Knapsack::Rounding::down).most();
  }
  return priced;
}

// A card has so few layouts of instances that all can be listed.
void list_layouts(const Stock& stock, const Counts& counts, const Pattern& start, const Part& used,
                  std::vector<Pattern>& layouts) {
  for (std::size_t part = start.empty() ? 0 : start.back(); part < counts.size(); ++part) {
    if (std::ranges::count(start, part) == counts[part]) continue;
    if (!used.has_room_for(stock.parts[part], stock.capacity)) continue;
    Pattern layout = start;
    layout.push_back(part);
    layouts.push_back(layout);
    list_layouts(stock, counts, layout, used + stock.parts[part], layouts);
  }
}

Priced price_instances(const Stock& stock, const Counts& counts, const Counts& values) {
  Priced priced;
  list_layouts(stock, counts, {}, {}, priced.patterns);
  for (const Pattern& pattern : priced.patterns) {
    std::int64_t value = 0;
    for (const std::size_t part : pattern)
      value += values[part];
    priced.most = std::max(priced.most, value);
  }
  return priced;
}

}  // namespace

Priced price(const Stock& stock, const Counts& counts, const Counts& values, Grain grain) {
  return stock.parts.front().is_mig() ? price_instances(stock, counts, values)
                                      : price_shares(stock, counts, values, grain);
}

}  // namespace gputally::packing
