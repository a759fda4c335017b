#include "io/tensors/gguf.h"

#include <ranges>

namespace gputally::tensors {
namespace {

constexpr std::uint32_t kVersion = 3;
constexpr std::uint32_t kFloatKey = 6;
constexpr std::uint32_t kTextKey = 8;
constexpr std::uint64_t kAlignment = 32;

template <class Number>
void put(std::string& bytes, Number number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void put_text(std::string& bytes, const std::string& text) {
  put<std::uint64_t>(bytes, text.size());
  bytes += text;
}

std::string padding_after(std::uint64_t size) {
  return std::string((kAlignment - size % kAlignment) % kAlignment, '\0');
}

std::uint32_t code_of(FloatType type) {
  constexpr std::uint32_t kBf16 = 30;
  if (type == FloatType::bf16) return kBf16;
  return type == FloatType::f16 ? 1 : 0;
}

std::string header_of(const GgufKeys& keys, const std::vector<Outgoing>& tensors) {
  std::string header = "GGUF";
  put(header, kVersion);
  put<std::uint64_t>(header, tensors.size());
  put<std::uint64_t>(header, keys.size());
  for (const auto& [name, value] : keys) {
    put_text(header, name);
    if (const auto* text = std::get_if<std::string>(&value)) {
      put(header, kTextKey);
      put_text(header, *text);
    } else {
      put(header, kFloatKey);
      put(header, std::get<float>(value));
    }
  }
  std::uint64_t offset = 0;
  for (const Outgoing& tensor : tensors) {
    put_text(header, tensor.name);
    put(header, static_cast<std::uint32_t>(tensor.shape.size()));
    for (const std::uint64_t size : std::views::reverse(tensor.shape)) {
      put(header, size);
    }
    put(header, code_of(tensor.type));
    put(header, offset);
    offset += tensor.bytes() + padding_after(tensor.bytes()).size();
  }
  return header + padding_after(header.size());
}

}  // namespace

Result<void> write_gguf(const Path& path, const GgufKeys& keys,
                        const std::vector<Outgoing>& tensors) {
  OutputFile file = TRY(OutputFile::create(path));
  TRY(file.write(header_of(keys, tensors)));
  for (const Outgoing& tensor : tensors) {
    TRY(tensor.write(file));
    TRY(file.write(padding_after(tensor.bytes())));
  }
  return file.finish();
}

}  // namespace gputally::tensors
