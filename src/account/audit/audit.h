#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "account/audit/activity.h"
#include "account/audit/inventory.h"
#include "account/audit/routes.h"
#include "base/core/mask.h"

// Which pods can reach cards that they were not given.
namespace gputally::audit {

struct Settings {
  std::optional<Toolkit> toolkit;
  std::vector<std::string> exempt;  // NAMESPACE or NAMESPACE/POD, with * and ?.
  std::shared_ptr<const Mask> key;  // Joins usage whose names are masked.
  bool mask = false;                // With `key`, masks the result.
};

struct Finding {
  std::string name_space;
  std::string pod;
  std::string node;
  std::string owner;  // As "DaemonSet/kube-proxy", or empty.
  Route route;
  bool watched = false;  // The agent covered its node.
  std::optional<Trespass> use;
  std::string reason;  // Why it is exempt or ruled out.
  bool operator==(const Finding&) const = default;
};

struct Report {
  std::vector<Finding> findings;  // Those in use first, then by name.
  std::vector<Finding> exempt;
  std::vector<Finding> ruled_out;

  std::int64_t pods = 0;  // Checked, which the next two are not.
  std::int64_t finished = 0;
  std::int64_t without_gpus = 0;
  std::optional<Interval> window;  // Of the agent's metrics.
  bool snapshot = false;
  std::vector<std::string> blind_spots;
};

Report audit(const Inventory& inventory, const std::optional<Activity>& activity,
             const Settings& settings);

}  // namespace gputally::audit
