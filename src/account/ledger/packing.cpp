#include "account/ledger/packing.h"

#include <zstd.h>

#include <memory>
#include <new>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace gputally::ledger {
namespace {

// Higher levels gain a few percent on activity, which is mostly noise, for several times the work.
constexpr int kLevel = 1;
// An hour of a million cards is smaller.
constexpr std::size_t kMostBytes = std::size_t{1} << 30U;

enum LabelField : std::uint8_t { kKey = 1, kValue = 2 };

}  // namespace

std::string compress(std::string_view bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kLevel);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size =
      ZSTD_compress2(context.get(), packed.data(), packed.size(), bytes.data(), bytes.size());
  // With room for the bound, only memory can run out.
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  packed.resize(size);
  packed.shrink_to_fit();
  return packed;
}

bool decompress(std::string_view packed, std::string& bytes) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  const auto size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > kMostBytes) return false;
  bytes.resize(size);
  return ZSTD_decompressDCtx(context.get(), bytes.data(), size, packed.data(), packed.size()) ==
         size;
}

std::string encode_labels(const records::Labels& labels) {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  for (const auto& [key, value] : labels) {
    message.add_string(kKey, key);
    message.add_string(kValue, value);
  }
  return bytes;
}

std::optional<records::Labels> decode_labels(std::string_view bytes) try {
  constexpr auto kText = protozero::pbf_wire_type::length_delimited;
  records::Labels labels;
  protozero::pbf_reader message(bytes.data(), bytes.size());
  while (message.next(kKey, kText)) {
    std::string key = message.get_string();
    if (!message.next(kValue, kText)) return std::nullopt;
    labels.emplace_hint(labels.end(), std::move(key), message.get_string());
  }
  return labels;
} catch (const protozero::exception&) {
  return std::nullopt;
}

}  // namespace gputally::ledger
