#include <fmt/core.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>

#include "app/queries/patches.h"
#include "base/core/spelling.h"

namespace gputally::queries {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kLargestPatch = 1 << 22;

// A file's last line, by which a later run knows that it is ours and unchanged.
std::string seal_of(std::string_view text) {
  const auto sum = crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size());
  return fmt::format("# Written by gputally waste ({:08x}). Once edited, it is never replaced.\n",
                     sum);
}

bool is_ours(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(fs::symlink_status(path, error))) return false;
  const std::uintmax_t size = fs::file_size(path, error);
  const std::size_t seal_size = seal_of("").size();
  if (error || size < seal_size || size > kLargestPatch) return false;
  std::string text(size, '\0');
  std::ifstream(path, std::ios::binary).read(text.data(), std::ssize(text));
  return text.ends_with(seal_of(std::string_view(text).substr(0, size - seal_size)));
}

Result<void> make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error) return {};
  return failure(fmt::format("{}: cannot make this folder: {}", folder.string(), error.message()),
                 "Give --patches a folder that may be written.");
}

Result<void> write(const fs::path& path, const std::string& text) {
  TRY(make_folder(path.parent_path()));
  std::ofstream out(path, std::ios::binary);
  out << text << seal_of(text);
  out.close();
  if (out) return {};
  const std::string cause = std::strerror(errno);
  // Half a patch must not be applied, nor pass for somebody's own file.
  std::error_code ignored;
  fs::remove(path, ignored);
  return failure(fmt::format("{}: cannot write: {}", path.string(), cause),
                 "Check that the folder may be written and has room.");
}

std::vector<std::string> left_over(const fs::path& folder, const std::set<std::string>& current) {
  std::set<std::string> names;
  for (const fs::path& below : {fs::path(), fs::path(kAfterExtraction)}) {
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder / below, absent)) {
      const fs::path name = below / entry.path().filename();
      if (name.extension() == ".yaml" && !current.contains(name) && is_ours(entry)) {
        names.insert(name);
      }
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace

Result<WrittenPatches> write_patches(const PatchSet& patches, const std::string& folder) {
  std::set<std::string> names;
  std::vector<std::string> in_the_way;
  for (const FindingPatches& finding : patches.findings) {
    for (const PatchFile& file : finding.files) {
      names.insert(file.name);
      const fs::path path = fs::path(folder) / file.name;
      std::error_code absent;
      if (fs::exists(fs::symlink_status(path, absent)) && !is_ours(path)) {
        in_the_way.push_back(file.name);
      }
    }
  }
  if (!in_the_way.empty()) {
    return bad_input(fmt::format("{}: no patch was written, as that would replace what somebody "
                                 "else wrote or edited: {}",
                                 folder, list_names(in_the_way)),
                     "Move that away, or give --patches another folder.");
  }
  TRY(make_folder(folder));
  for (const FindingPatches& finding : patches.findings) {
    for (const PatchFile& file : finding.files) {
      TRY(write(fs::path(folder) / file.name, file.text));
    }
  }
  return WrittenPatches{names.size(), left_over(folder, names)};
}

}  // namespace gputally::queries
