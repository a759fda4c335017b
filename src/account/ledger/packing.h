#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "account/records/line.h"

namespace gputally::ledger {

// Zstandard, with a checksum.
std::string compress(std::string_view bytes);
// False if the bytes are not what compress() gave.
[[nodiscard]] bool decompress(std::string_view packed, std::string& bytes);

std::string encode_labels(const records::Labels& labels);
std::optional<records::Labels> decode_labels(std::string_view bytes);

}  // namespace gputally::ledger
