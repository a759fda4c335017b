#include "base/core/mask.h"

#include <fmt/core.h>
#include <sodium/crypto_auth_hmacsha256.h>
#include <sodium/crypto_hash_sha256.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>
#include <system_error>

#include "base/core/text.h"

namespace gputally {
namespace {

constexpr const char* kKeyVariable = "GPUTALLY_MASK_KEY";
constexpr std::size_t kShortestKey = 16;
constexpr std::size_t kLongestKey = 4096;
// Among ten million names, the chance that any two collide is three in a million.
constexpr std::size_t kHashBytes = 8;

constexpr std::string_view kPodPrefix = "pod_";
constexpr std::string_view kTextPrefix = "name_";

constexpr const char* kHowToMakeKey =
    "Make one with `openssl rand -hex 32 >mask.key`, and pass it with --mask-key-file or in "
    "GPUTALLY_MASK_KEY.";

std::string variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value != nullptr ? value : "";
}

std::string last_error() {
  return std::generic_category().message(errno);
}

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string in_hex(std::span<const unsigned char> bytes) {
  std::string hex;
  for (const unsigned char byte : bytes)
    hex += fmt::format("{:02x}", byte);
  return hex;
}

Result<std::string> read_key(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string key(kLongestKey + 1, '\0');
  file.read(key.data(), static_cast<std::streamsize>(key.size()));
  if (!file.is_open() || file.bad()) {
    return bad_input(fmt::format("{}: cannot read the mask key: {}", path, last_error()),
                     kHowToMakeKey);
  }
  key.resize(static_cast<std::size_t>(file.gcount()));
  return key;
}

// The key appears whole or not at all, and of two runs that race, both use the first one's.
Result<bool> create_key(const std::filesystem::path& path) {
  std::array<unsigned char, 32> random{};
  std::error_code ignored;  // The next step fails with the same cause.
  std::filesystem::create_directories(path.parent_path(), ignored);
  std::string draft = path.string() + ".XXXXXX";
  const int file = getentropy(random.data(), random.size()) == 0 ? mkstemp(draft.data()) : -1;
  const std::string key = in_hex(random) + "\n";
  const bool written =
      file >= 0 && write(file, key.data(), key.size()) == std::ssize(key) && fsync(file) == 0;
  const bool created = written && link(draft.c_str(), path.c_str()) == 0;
  const bool exists = created || (written && errno == EEXIST);
  const std::string cause = last_error();
  if (file >= 0) {
    close(file);
    unlink(draft.c_str());
  }
  if (exists) return created;
  return failure(fmt::format("{}: cannot keep a mask key here: {}", path.string(), cause),
                 kHowToMakeKey);
}

}  // namespace

Result<Mask> Mask::from(const std::string& key_file) {
  if (!key_given(key_file)) return bad_input("masking needs a key", kHowToMakeKey);
  const auto mask = with_key(key_file.empty() ? variable(kKeyVariable) : TRY(read_key(key_file)));
  if (mask) return mask;
  return std::unexpected(mask.error().at(key_file.empty() ? kKeyVariable : key_file));
}

Result<Mask> Mask::with_key(std::string_view key) {
  if (key.size() > kLongestKey) {
    return bad_input(fmt::format("the mask key is longer than {} bytes", kLongestKey),
                     kHowToMakeKey);
  }
  // An editor or a Secret may add these, and the key must stay the same.
  if (key.starts_with("\uFEFF")) key.remove_prefix(3);
  key = trimmed(key);
  if (key.size() < kShortestKey) {
    return bad_input(fmt::format("the mask key has {} bytes, and one under {} can be guessed",
                                 key.size(), kShortestKey),
                     kHowToMakeKey);
  }
  Mask mask;
  crypto_hash_sha256(mask.key_.data(), bytes_of(key), key.size());
  return mask;
}

bool Mask::key_given(const std::string& key_file) {
  return !key_file.empty() || !variable(kKeyVariable).empty();
}

std::string Mask::name_space(std::string_view name) const {
  return text(name);
}

std::string Mask::pod(std::string_view name_space, std::string_view name) const {
  return hashed(kPodPrefix, this->name_space(name_space), name);
}

std::string Mask::text(std::string_view value) const {
  return hashed(kTextPrefix, "", value);
}

bool Mask::is_masked(std::string_view name) {
  const auto has_shape = [name](std::string_view prefix) {
    return name.size() == prefix.size() + (2 * kHashBytes) && name.starts_with(prefix) &&
           name.find_first_not_of("0123456789abcdef", prefix.size()) == std::string_view::npos;
  };
  return std::ranges::any_of(std::array{kPodPrefix, kTextPrefix}, has_shape);
}

std::string Mask::hashed(std::string_view prefix, std::string_view scope,
                         std::string_view name) const {
  if (name.empty() || is_masked(name)) return std::string(name);
  const std::string message = fmt::format("{}{}/{}", prefix, scope, name);
  std::array<unsigned char, crypto_auth_hmacsha256_BYTES> hash{};
  crypto_auth_hmacsha256(hash.data(), bytes_of(message), message.size(), key_.data());
  return std::string(prefix) + in_hex(std::span(hash).first(kHashBytes));
}

Result<OwnMaskKey> own_mask_key() {
  std::filesystem::path folder = variable("XDG_CONFIG_HOME");
  if (folder.empty()) {
    if (variable("HOME").empty()) {
      return bad_input("masking needs a key, and there is no home folder to keep one in",
                       kHowToMakeKey);
    }
    folder = std::filesystem::path(variable("HOME")) / ".config";
  }
  const std::filesystem::path file = folder / "gputally" / "mask.key";
  if (access(file.c_str(), F_OK) == 0) return OwnMaskKey{file.string(), false};
  return OwnMaskKey{file.string(), TRY(create_key(file))};
}

}  // namespace gputally
