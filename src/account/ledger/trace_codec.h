#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "account/traces/tree.h"

namespace gputally::ledger {

// Of one trace. The same spans give the same bytes.
std::string encode_spans(std::span<const traces::Tree::Node> nodes,
                         const traces::Recording& recording);

// Adds the spans to the recording's `trace`. False if the bytes are not what encode_spans gave.
[[nodiscard]] bool decode_spans(std::string_view packed, std::uint32_t trace, traces::Place place,
                                traces::Recording& recording);

}  // namespace gputally::ledger
