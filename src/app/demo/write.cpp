#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <system_error>

#include "app/demo/fleet.h"

namespace gputally::demo {
namespace {

namespace fs = std::filesystem;

std::unexpected<Error> cannot_write(const fs::path& path, std::error_code cause) {
  return failure(fmt::format("cannot write {}: {}", path.string(), cause.message()),
                 "Name a folder that you can write to, on a disk with room.");
}

// A file that is written under another name first, so that nobody ever finds half of it.
class Draft {
 public:
  explicit Draft(const fs::path& target)
      : target_(target),
        path_(target.parent_path() / fmt::format(".{}-{}", getpid(), target.filename().string())) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    std::error_code ignored;
    fs::remove(path_, ignored);
  }

  [[nodiscard]] const fs::path& path() const { return path_; }

  [[nodiscard]] Result<void> fill(std::string_view text) const {
    std::ofstream file(path_, std::ios::binary);
    file << text;
    file.close();
    if (!file) return cannot_write(target_, {errno, std::generic_category()});
    return {};
  }

  [[nodiscard]] Result<void> check_loses_nothing() const {
    std::error_code ignored;
    if (!fs::exists(fs::symlink_status(target_, ignored))) return {};
    if (fs::is_regular_file(target_, ignored) && same_as_target()) return {};
    return bad_input(fmt::format("{} is already there, and is not the demo's", target_.string()),
                     "Move it away, or name another folder.");
  }

  [[nodiscard]] Result<void> publish() const {
    std::error_code error;
    fs::rename(path_, target_, error);
    if (error) return cannot_write(target_, error);
    return {};
  }

 private:
  [[nodiscard]] bool same_as_target() const {
    using Bytes = std::istreambuf_iterator<char>;
    std::ifstream ours(path_, std::ios::binary);
    std::ifstream theirs(target_, std::ios::binary);
    return std::equal(Bytes(ours), Bytes(), Bytes(theirs), Bytes());
  }

  fs::path target_;
  fs::path path_;
};

}  // namespace

Result<void> write(const std::string& dir, const Scenario& scenario) {
  std::error_code error;
  fs::create_directories(dir, error);
  if (error) return cannot_write(dir, error);

  const Draft config(fs::path(dir) / "gputally.yaml");
  TRY(config.fill(scenario.config_text));
  TRY(config.check_loses_nothing());

  std::deque<Draft> others;
  for (const Scenario::File& file : scenario.files) {
    const Draft& draft = others.emplace_back(fs::path(dir) / file.name);
    TRY(draft.fill(file.text));
    TRY(draft.check_loses_nothing());
  }

  const Draft metrics(fs::path(dir) / "metrics.om.gz");
  TRY(write_openmetrics(*scenario.fleet(), kAllTime, metrics.path()));
  TRY(metrics.check_loses_nothing());

  TRY(metrics.publish());
  for (const Draft& draft : others) {
    TRY(draft.publish());
  }
  return config.publish();
}

}  // namespace gputally::demo
