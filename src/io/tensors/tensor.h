#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/tensors/files.h"
#include "io/tensors/floats.h"

namespace gputally::tensors {

using Shape = std::vector<std::uint64_t>;  // The outermost first.

std::uint64_t count_of(const Shape& shape);
// As in "[576, 1536]".
std::string shape_text(const Shape& shape);

// Where a tensor lies. Nothing is read until it is asked for.
struct Tensor {
  std::string name;
  std::string type_name;  // As safetensors has it, such as BF16 or I64.
  Shape shape;
  std::shared_ptr<const InputFile> file;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;

  [[nodiscard]] std::optional<FloatType> type() const { return float_type(type_name); }
  // Its file and name, for messages.
  [[nodiscard]] std::string place() const { return file->path + ": " + name; }
  // For small tensors of a FloatType.
  [[nodiscard]] Result<std::vector<float>> values() const;
};

using Tensors = std::map<std::string, Tensor>;

// A tensor to write. Its bytes are asked for when their turn comes, so only one is ever in memory.
struct Outgoing {
  std::string name;
  FloatType type = FloatType::f32;
  Shape shape;
  std::function<Result<void>(OutputFile&)> write;

  [[nodiscard]] std::uint64_t bytes() const { return count_of(shape) * size_of(type); }
};

// Of a FloatType, under another name.
Outgoing copy_of(const Tensor& tensor, std::string name);

}  // namespace gputally::tensors
