#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "io/tensors/json_object.h"
#include "io/tensors/safetensors.h"

namespace gputally::tensors {
namespace {

using simdjson::SUCCESS;

constexpr std::uint64_t kLengthBytes = 8;
constexpr std::uint64_t kMostHeaderBytes = 100'000'000;
// No tensor comes near it, and below it sums of sizes cannot overflow.
constexpr std::uint64_t kMostValues = std::uint64_t{1} << 48U;

std::optional<std::uint64_t> bits_of(std::string_view type) {
  if (type == "BOOL" || type == "U8" || type == "I8" || type.starts_with("F8_")) return 8;
  if (type == "BF16" || type == "F16" || type == "U16" || type == "I16") return 16;
  if (type == "F32" || type == "U32" || type == "I32") return 32;
  if (type == "F64" || type == "U64" || type == "I64" || type == "C64") return 64;
  if (type.starts_with("F6_")) return 6;
  if (type == "F4") return 4;
  return std::nullopt;
}

std::optional<std::vector<std::uint64_t>> counts_at(simdjson::dom::element entry,
                                                    std::string_view key) {
  simdjson::dom::array list;
  if (entry[key].get(list) != SUCCESS) return std::nullopt;
  std::vector<std::uint64_t> counts;
  for (const simdjson::dom::element item : list) {
    if (item.get(counts.emplace_back()) != SUCCESS) return std::nullopt;
  }
  return counts;
}

bool is_countable(const Shape& shape) {
  std::uint64_t product = 1;
  for (const std::uint64_t size : shape) {
    if (size > kMostValues / product) return false;
    product *= std::max<std::uint64_t>(size, 1);
  }
  return true;
}

// `tensor` comes with its name, its file, and the offset of the file's data.
Result<Tensor> read_entry(simdjson::dom::element entry, Tensor tensor) {
  const auto refuse = [&](const std::string& cause) {
    return bad_input(tensor.place() + " " + cause, kFetchAgain);
  };
  std::string_view type;
  const auto shape = counts_at(entry, "shape");
  const auto range = counts_at(entry, "data_offsets");
  if (entry["dtype"].get(type) != SUCCESS || !shape || !range || range->size() != 2) {
    return refuse("lacks a dtype, a shape or two data_offsets");
  }
  const std::optional<std::uint64_t> bits = bits_of(type);
  if (!bits) return refuse(fmt::format("has the unknown dtype {}", type));
  const std::uint64_t begin = range->front();
  const std::uint64_t end = range->back();
  if (begin > end || !is_countable(*shape) || count_of(*shape) * *bits / 8 != end - begin) {
    return refuse(fmt::format("is {} {}, which does not fit its offsets {} to {}", type,
                              shape_text(*shape), begin, end));
  }
  if (const std::uint64_t held = tensor.file->size - tensor.offset; end > held) {
    return refuse(fmt::format(
        "ends at byte {}, outside the file's {} bytes of data: it may be truncated", end, held));
  }
  tensor.type_name = type;
  tensor.shape = *shape;
  tensor.offset += begin;
  tensor.bytes = end - begin;
  return tensor;
}

Result<void> check_covered(const Tensors& tensors, const InputFile& file, std::uint64_t start) {
  std::vector<const Tensor*> in_order;
  for (const auto& [name, tensor] : tensors) {
    in_order.push_back(&tensor);
  }
  std::ranges::sort(in_order, {},
                    [](const Tensor* tensor) { return std::pair(tensor->offset, tensor->bytes); });
  for (const Tensor* tensor : in_order) {
    if (tensor->offset != start) {
      const char* fault = tensor->offset < start ? " overlaps another tensor" : " follows a hole";
      return bad_input(tensor->place() + fault, kFetchAgain);
    }
    start += tensor->bytes;
  }
  if (start == file.size) return {};
  return bad_input(fmt::format("{}: {} bytes follow the last tensor", file.path, file.size - start),
                   kFetchAgain);
}

Result<std::string> read_header(const InputFile& file) {
  std::array<char, kLengthBytes> start{};
  if (file.size <= kLengthBytes) {
    return bad_input(file.path + ": is too short to be a safetensors file", kFetchAgain);
  }
  TRY(file.read(0, start));
  const auto length = std::bit_cast<std::uint64_t>(start);
  if (length > kMostHeaderBytes) {
    const std::string_view magic(start.data(), start.size());
    if (magic.starts_with("PK\3\4") || magic.starts_with("\x80\x02")) {
      return bad_input(file.path + ": holds pickled weights, which are never opened",
                       "Save the model again with save_pretrained, which writes safetensors.");
    }
    return bad_input(file.path + ": is not a safetensors file", kFetchAgain);
  }
  if (length > file.size - kLengthBytes) {
    return bad_input(file.path + ": is truncated inside its header", kFetchAgain);
  }
  std::string header(length, '\0');
  TRY(file.read(kLengthBytes, header));
  return header;
}

Metadata metadata_in(simdjson::dom::element entry) {
  Metadata metadata;
  simdjson::dom::object members;
  if (entry.get(members) != SUCCESS) return metadata;
  for (const auto [key, value] : members) {
    if (std::string_view text; value.get(text) == SUCCESS) metadata.emplace(key, text);
  }
  return metadata;
}

}  // namespace

Result<Safetensors> open_safetensors(const Path& path) {
  const auto file = TRY(InputFile::open(path));
  const std::string header = TRY(read_header(*file));
  const std::uint64_t data_start = kLengthBytes + header.size();
  simdjson::dom::parser parser;
  const simdjson::dom::object entries =
      TRY(parse_object(parser, header, file->path + ": its header"));
  Safetensors opened;
  for (const auto [key, entry] : entries) {
    if (key == "__metadata__") {
      opened.metadata = metadata_in(entry);
      continue;
    }
    const Tensor tensor =
        TRY(read_entry(entry, {.name = std::string(key), .file = file, .offset = data_start}));
    if (!opened.tensors.emplace(tensor.name, tensor).second) {
      return bad_input(tensor.place() + " is listed twice", kFetchAgain);
    }
  }
  TRY(check_covered(opened.tensors, *file, data_start));
  return opened;
}

}  // namespace gputally::tensors
