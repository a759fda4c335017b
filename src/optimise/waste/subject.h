#pragma once

#include <optional>
#include <string>
#include <vector>

#include "optimise/sizing/model_shape.h"
#include "optimise/waste/observations.h"

namespace gputally::waste {

struct KnownModel {
  config::Model written;
  std::optional<sizing::ModelShape> shape;
};

// A workload as the findings see it: its log, what the user says of it, and how it stands at the
// end of the window.
struct Subject {
  const WorkloadLog* log = nullptr;
  Role role = Role::inference;
  bool exempt = false;
  std::string base;
  std::optional<double> weight_bytes;
  std::optional<double> capacity;
  std::optional<double> kv_bytes_per_token;

  // Its whole cards at the end. `pool` is null unless they are of one model and are all that it
  // has.
  int pods = 0;
  int cards = 0;
  const PoolName* pool = nullptr;

  [[nodiscard]] int cards_per_pod() const {
    return pods > 0 && cards % pods == 0 ? cards / pods : 0;
  }
  [[nodiscard]] std::string name() const {
    return log->workload.name_space + "/" + log->workload.name;
  }
  // The memory that each of its cards has to offer, with `headroom` on the KV cache. Without the
  // weights it is all that was seen in use, since what an engine preallocates cannot be told from
  // need.
  [[nodiscard]] std::optional<double> needed_bytes(double headroom) const;
};

// Labels that cannot be read, and models that match no workload, go to `warnings`.
std::vector<Subject> subjects_of(const Observations& seen, const std::vector<KnownModel>& models,
                                 std::vector<std::string>& warnings);

}  // namespace gputally::waste
