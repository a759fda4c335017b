#pragma once

#include <span>
#include <vector>

#include "account/attribution/moment.h"

// Arithmetic on shares that never loses or invents a unit.
namespace gputally::attribution {

// `fraction` of `whole`, to the nearest unit.
records::Share part_of(records::Share whole, double fraction);

// Scales the shares in proportion so that they sum to exactly `limit`, if they exceed it. Returns
// what they leave of the limit.
records::Share fit_within(std::span<records::Share* const> shares, records::Share limit);

// Where the shares of the parts that `chosen` accepts are kept, under one basis.
template <class Chosen>
std::vector<records::Share*> shares_of(std::span<Part> parts, records::Basis basis, Chosen chosen) {
  std::vector<records::Share*> shares;
  shares.reserve(parts.size());
  for (Part& part : parts) {
    if (chosen(part)) shares.push_back(&part.shares[basis]);
  }
  return shares;
}

}  // namespace gputally::attribution
