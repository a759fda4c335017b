#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "io/tensors/tensor.h"

namespace gputally::tensors {

using GgufKeys = std::vector<std::pair<std::string, std::variant<std::string, float>>>;

// Version 3, as llama.cpp reads it.
Result<void> write_gguf(const Path& path, const GgufKeys& keys,
                        const std::vector<Outgoing>& tensors);

}  // namespace gputally::tensors
