#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/gpu_catalogue.h"

namespace gputally::packing {

// Whether it names a GPU instance. "1c.3g.40gb" is only a part of one.
bool is_mig_profile(std::string_view profile);

// Nothing, if the model is known not to have the profile.
std::optional<MigShape> offered_shape(std::string_view profile, std::string_view model);

// The model that has the most of these profiles. Among equals, an H100.
std::string likely_mig_model(const std::vector<std::string>& profiles);

// The first memory slot of each instance. Their slots and slices must fit one card.
std::vector<int> mig_starts(std::span<const MigShape> instances);

}  // namespace gputally::packing
