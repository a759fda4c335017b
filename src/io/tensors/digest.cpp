#include "io/tensors/digest.h"

#include <fmt/core.h>
#include <xxhash.h>

namespace gputally::tensors {

std::string digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace gputally::tensors
