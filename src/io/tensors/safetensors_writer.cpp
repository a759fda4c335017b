#include <nlohmann/json.hpp>

#include "io/tensors/safetensors.h"

namespace gputally::tensors {

Result<void> write_safetensors(const Path& path, const std::vector<Outgoing>& tensors,
                               const Metadata& metadata) {
  nlohmann::json entries;
  entries["__metadata__"] = metadata;
  std::uint64_t offset = 0;
  for (const Outgoing& tensor : tensors) {
    entries[tensor.name] = {{"dtype", name_of(tensor.type)},
                            {"shape", tensor.shape},
                            {"data_offsets", {offset, offset + tensor.bytes()}}};
    offset += tensor.bytes();
  }
  std::string header = entries.dump();
  constexpr std::size_t kAlignment = 8;
  header.append((kAlignment - header.size() % kAlignment) % kAlignment, ' ');
  const std::uint64_t length = header.size();

  OutputFile file = TRY(OutputFile::create(path));
  TRY(file.write(std::string(reinterpret_cast<const char*>(&length), sizeof length) + header));
  for (const Outgoing& tensor : tensors) {
    TRY(tensor.write(file));
  }
  return file.finish();
}

}  // namespace gputally::tensors
