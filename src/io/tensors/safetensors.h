#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/tensors/tensor.h"

namespace gputally::tensors {

using Metadata = std::map<std::string, std::string>;

struct Safetensors {
  Tensors tensors;
  Metadata metadata;
};

// Reads the header, and checks that its tensors cover the rest of the file exactly.
Result<Safetensors> open_safetensors(const Path& path);

Result<void> write_safetensors(const Path& path, const std::vector<Outgoing>& tensors,
                               const Metadata& metadata);

}  // namespace gputally::tensors
