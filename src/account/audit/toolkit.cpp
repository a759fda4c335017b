#include "account/audit/toolkit.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/text.h"

namespace gputally::audit {

Result<Toolkit> read_toolkit(std::string_view text, std::string_view file) {
  if (!text.contains("[nvidia-container-") && !text.contains("accept-nvidia-visible-devices-")) {
    return bad_input(fmt::format("{}: this is not the NVIDIA container toolkit's config", file),
                     "Copy /etc/nvidia-container-runtime/config.toml from a GPU node. The GPU "
                     "Operator keeps it in /usr/local/nvidia/toolkit/.config/"
                     "nvidia-container-runtime.");
  }
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  Toolkit toolkit;
  for (const std::string_view whole_line : split(text, "\n")) {
    const std::string_view line = trimmed(whole_line.substr(0, whole_line.find('#')));
    // Both keys belong above the first table. Under one, the toolkit ignores them.
    if (line.starts_with('[')) break;
    const std::size_t equals = line.find('=');
    const std::vector<std::string_view> key = split(line.substr(0, equals), " \t\"'");
    if (key.size() != 1 || (key[0] != kVariableSetting && key[0] != kMountsSetting)) continue;
    const std::string_view value = trimmed(line.substr(equals + 1));
    if (value != "true" && value != "false") {
      const auto number = 1 + std::ranges::count(text.substr(0, line.data() - text.data()), '\n');
      return bad_input(fmt::format("{}:{}: {} is neither true nor false", file, number, key[0]),
                       "Write it in lower case, without quotes.");
    }
    (key[0] == kVariableSetting ? toolkit.accepts_variable : toolkit.accepts_mounts) =
        value == "true";
  }
  return toolkit;
}

}  // namespace gputally::audit
