#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/core/error.h"

namespace gputally::sizing {

// The memory that a language model needs, from its Hugging Face config.json.
struct ModelShape {
  // Layers with a sliding window count in full, so this is never too little.
  double kv_bytes_per_token = 0;
  // Estimated from the dimensions, for dense decoder models only.
  std::optional<double> weight_bytes;
};

Result<ModelShape> read_model_shape(const std::string& config_json_path);
Result<ModelShape> parse_model_shape(std::string_view json);

}  // namespace gputally::sizing
