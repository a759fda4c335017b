#include "optimise/adapters/work_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <cerrno>
#include <random>

#include "base/core/text.h"
#include "io/tensors/safetensors.h"

namespace gputally::adapters {
namespace {

namespace fs = std::filesystem;
using tensors::FloatType;

// All that we make in the folder starts so.
constexpr std::string_view kOurs = "gputally-";
constexpr const char* kDraft = "gputally-draft";

constexpr std::pair<const char*, double Difference::*> kNumbers[] = {
    {"change", &Difference::change},
    {"rounding", &Difference::rounding},
    {"rounding_peak", &Difference::rounding_peak},
    {"factor_error", &Difference::factor_error},
};

tensors::Outgoing outgoing(std::string name, tensors::Shape shape,
                           const std::vector<float>& values) {
  const auto write = [&values](tensors::OutputFile& file) {
    return file.write(narrowed(FloatType::f32, values));
  };
  return {std::move(name), FloatType::f32, std::move(shape), write};
}

Result<Matrix> matrix_in(const Path& path, const std::string& name) {
  const tensors::Tensors stored = TRY(tensors::open_safetensors(path)).tensors;
  const auto found = stored.find(name);
  if (found == stored.end() || found->second.shape.size() != 2) {
    return failure(path.string() + ": is damaged", "Delete it, and run the command again.");
  }
  const tensors::Tensor& tensor = found->second;
  return Matrix{tensor.shape[0], tensor.shape[1], TRY(tensor.values())};
}

Result<void> check_free(const Path& out) {
  std::error_code error;
  if (!tensors::is_present(out)) return {};
  if (fs::is_directory(fs::symlink_status(out, error)) && fs::is_empty(out, error)) return {};
  return bad_input(out.string() + ": is already there, and is never replaced",
                   "Give --out a new name, or delete it first.");
}

}  // namespace

Result<WorkFolder> WorkFolder::open(const Path& out, std::string fingerprint, bool shared) {
  TRY(check_free(out));
  const Path folder = out.string() + ".partial";
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return tensors::cannot_write(folder, error.value());

  const Path lock_file = folder / "gputally-lock";
  tensors::Descriptor lock(
      ::open(lock_file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
  if (lock.number() < 0) return tensors::cannot_write(lock_file, errno);
  // A file system without locks fails in another way, and is used as it is.
  if (flock(lock.number(), (shared ? LOCK_SH : LOCK_EX) | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return failure(folder.string() + ": another extraction is at work here",
                   "Run this again when it has ended.");
  }
  return WorkFolder(out, folder, std::move(fingerprint), std::move(lock));
}

Path WorkFolder::file_of(std::size_t index) const {
  return folder_ / fmt::format("{}{:06}", kOurs, index);
}

std::optional<Spectrum> WorkFolder::spectrum(std::size_t index) const {
  Result<tensors::Safetensors> saved = tensors::open_safetensors(file_of(index));
  if (!saved || saved->metadata["fingerprint"] != fingerprint_) return std::nullopt;
  Result<Matrix> values = matrix_in(file_of(index), "spectrum");
  if (!values) return std::nullopt;
  Spectrum spectrum{.values = std::move(values->values)};
  for (const auto& [name, member] : kNumbers) {
    const std::optional<double> number = parse_number(saved->metadata[name]);
    if (!number) return std::nullopt;
    spectrum.difference.*member = *number;
  }
  spectrum.difference.base_digest = saved->metadata["base_digest"];
  spectrum.difference.tuned_digest = saved->metadata["tuned_digest"];
  return spectrum;
}

Result<Factors> WorkFolder::factors(std::size_t index) const {
  Matrix left = TRY(matrix_in(file_of(index), "left"));
  Matrix right = TRY(matrix_in(file_of(index), "right"));
  return Factors{std::move(left), std::move(right)};
}

Result<void> WorkFolder::save(std::size_t index, const Analysis& analysis) const {
  const auto& [difference, values] = analysis.spectrum;
  tensors::Metadata metadata{{"fingerprint", fingerprint_},
                             {"base_digest", difference.base_digest},
                             {"tuned_digest", difference.tuned_digest}};
  for (const auto& [name, member] : kNumbers) {
    metadata[name] = fmt::format("{}", difference.*member);
  }
  const auto& [left, right] = analysis.factors;
  // A Job may run one index twice at once, in pods where process ids are alike.
  const Path draft = fmt::format("{}.{:08x}", file_of(index).string(), std::random_device()());
  Result<void> saved =
      tensors::write_safetensors(draft,
                                 {outgoing("spectrum", {1, values.size()}, values),
                                  outgoing("left", {left.rows, left.columns}, left.values),
                                  outgoing("right", {right.rows, right.columns}, right.values)},
                                 metadata);
  std::error_code error;
  if (saved) fs::rename(draft, file_of(index), error);
  if (error) saved = tensors::cannot_write(file_of(index), error.value());
  if (!saved) fs::remove(draft, error);
  return saved;
}

Result<Path> WorkFolder::start_draft() const {
  discard_draft();
  std::error_code error;
  fs::create_directory(folder_ / kDraft, error);
  if (error) return tensors::cannot_write(folder_ / kDraft, error.value());
  return folder_ / kDraft;
}

Result<void> WorkFolder::publish() const {
  std::error_code error;
  fs::rename(folder_ / kDraft, out_, error);
  if (!error) return {};
  return failure(fmt::format("{}: cannot be made: {}", out_.string(), error.message()),
                 "Give --out a new folder inside a volume, not the volume itself.");
}

void WorkFolder::discard_draft() const {
  std::error_code ignored;
  fs::remove_all(folder_ / kDraft, ignored);
}

void WorkFolder::remove() const {
  discard_draft();
  std::error_code error;
  std::vector<Path> ours;
  for (fs::directory_iterator entry(folder_, error), end; entry != end; entry.increment(error)) {
    if (entry->path().filename().string().starts_with(kOurs)) ours.push_back(entry->path());
  }
  for (const Path& file : ours) {
    fs::remove(file, error);
  }
  fs::remove(folder_, error);
}

}  // namespace gputally::adapters
