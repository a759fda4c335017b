#pragma once

#include <optional>
#include <string>

#include "io/tensors/tensor.h"

// A model's folder, as Hugging Face's libraries save it.
namespace gputally::tensors {

// The tensors of model.safetensors, or of the shards that its index names.
Result<Tensors> open_checkpoint(const Path& folder);

// Equal for two folders whose tokenizer.json have the same tokens, ids and merges, however the
// files are laid out. Nothing without that file.
Result<std::optional<std::string>> vocabulary_digest(const Path& folder);

}  // namespace gputally::tensors
