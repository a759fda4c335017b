#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/core/error.h"

namespace gputally {

// Replaces names with keyed hashes such as "pod_6f1c09be52d7a430". The same key gives the same
// hashes on any machine, so they still group and join. No Kubernetes name has an underscore, so a
// masked name is recognised and stays as it is. So does an empty one.
class Mask {
 public:
  // With the key in `key_file`, or if that is empty, in GPUTALLY_MASK_KEY.
  static Result<Mask> from(const std::string& key_file);
  static Result<Mask> with_key(std::string_view key);
  // Whether `from` has a key to read.
  static bool key_given(const std::string& key_file);

  // The same as `text`, so that a team named by a label and by a namespace is still one team.
  [[nodiscard]] std::string name_space(std::string_view name) const;
  // Pods of one name in two namespaces get different hashes. The namespace may be masked already.
  [[nodiscard]] std::string pod(std::string_view name_space, std::string_view name) const;
  // For anything else, such as a workload's name or a label's value.
  [[nodiscard]] std::string text(std::string_view value) const;

  static bool is_masked(std::string_view name);

 private:
  Mask() = default;
  [[nodiscard]] std::string hashed(std::string_view prefix, std::string_view scope,
                                   std::string_view name) const;

  std::array<unsigned char, 32> key_{};
};

struct OwnMaskKey {
  std::string file;
  bool created = false;
};

// The user's own key under ${XDG_CONFIG_HOME:-~/.config}/gputally, made on first use.
Result<OwnMaskKey> own_mask_key();

}  // namespace gputally
