#include "account/attribution/shares.h"

#include <cmath>

namespace gputally::attribution {

using records::Share;

Share part_of(Share whole, double fraction) {
  return std::llround(static_cast<double>(whole) * fraction);
}

Share fit_within(std::span<Share* const> shares, Share limit) {
  Share wanted = 0;
  for (const Share* share : shares) {
    wanted += *share;
  }
  if (wanted <= limit) return limit - wanted;
  // Each takes its part of what is left, so the last takes the rounding.
  for (Share* share : shares) {
    if (*share == 0) continue;
    const auto scaled = static_cast<Share>(static_cast<__int128>(*share) * limit / wanted);
    wanted -= *share;
    limit -= scaled;
    *share = scaled;
  }
  return 0;
}

}  // namespace gputally::attribution
