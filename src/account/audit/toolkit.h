#pragma once

#include <string_view>

#include "base/core/error.h"

namespace gputally::audit {

// The NVIDIA container toolkit's two ways of letting a container choose cards, at their defaults.
struct Toolkit {
  bool accepts_variable = true;  // From a container without CAP_SYS_ADMIN.
  bool accepts_mounts = false;
  bool operator==(const Toolkit&) const = default;
};

inline constexpr std::string_view kVariableSetting =
    "accept-nvidia-visible-devices-envvar-when-unprivileged";
inline constexpr std::string_view kMountsSetting = "accept-nvidia-visible-devices-as-volume-mounts";

// From the text of its config.toml. `file` is for errors.
Result<Toolkit> read_toolkit(std::string_view text, std::string_view file);

}  // namespace gputally::audit
