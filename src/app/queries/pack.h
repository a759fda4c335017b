#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/queries/view.h"
#include "optimise/packing/packing.h"

namespace gputally::queries {

struct PackRequest {
  std::string pods_path;
  std::string nodes_path;  // Empty for none.
  // These two describe every card of which the nodes say nothing.
  std::string model;
  std::optional<std::int64_t> card_bytes;
};

struct PackInput {
  packing::Problem problem;
  std::vector<std::string> assumptions;  // What the tables left open, and how it was settled.
};

// "80GB" or "24Gi". A GB is a GiB here, as it is on a card's label and in a MIG profile's name.
Result<std::int64_t> parse_card_bytes(std::string_view text);

Result<PackInput> read_pack_input(const PackRequest& request);

// CSV has a row for each pod and no assumptions.
std::string view(const PackInput& input, const packing::Packing& packing, Format format);

}  // namespace gputally::queries
