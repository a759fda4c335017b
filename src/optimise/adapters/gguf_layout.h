#pragma once

#include <optional>
#include <string>

#include "optimise/adapters/matrix.h"
#include "optimise/adapters/model.h"

// Where llama.cpp keeps each of a model's matrices.
namespace gputally::adapters {

// Nothing for a family that we cannot write.
std::optional<std::string> gguf_architecture(const std::string& family);

struct GgufPlace {
  std::string name;       // Such as "blk.0.attn_q.weight".
  std::size_t heads = 0;  // If its outputs are reordered within so many heads.
};

Result<GgufPlace> gguf_place(const Model& base, const Pair& pair);

// Hugging Face rotates the two halves of a head, and llama.cpp neighbouring rows.
Matrix interleaved(Matrix matrix, std::size_t heads);

}  // namespace gputally::adapters
