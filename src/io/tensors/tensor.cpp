#include "io/tensors/tensor.h"

#include <algorithm>
#include <numeric>

namespace gputally::tensors {

std::uint64_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies<>());
}

std::string shape_text(const Shape& shape) {
  std::string text;
  for (const std::uint64_t size : shape) {
    text += (text.empty() ? "" : ", ") + std::to_string(size);
  }
  return "[" + text + "]";
}

Result<std::vector<float>> Tensor::values() const {
  if (!type()) {
    return bad_input(place() + " is " + type_name, "Save it as BF16, F16 or F32.");
  }
  std::string stored(bytes, '\0');
  TRY(file->read(offset, stored));
  std::vector<float> wide(count_of(shape));
  widen(*type(), stored.data(), wide);
  return wide;
}

Outgoing copy_of(const Tensor& tensor, std::string name) {
  const auto write = [tensor](OutputFile& out) -> Result<void> {
    constexpr std::uint64_t kBlock = 1U << 20U;
    std::string block;
    for (std::uint64_t done = 0; done < tensor.bytes; done += kBlock) {
      block.resize(std::min(kBlock, tensor.bytes - done));
      TRY(tensor.file->read(tensor.offset + done, block));
      TRY(out.write(block));
    }
    return {};
  };
  return {std::move(name), *tensor.type(), tensor.shape, write};
}

}  // namespace gputally::tensors
