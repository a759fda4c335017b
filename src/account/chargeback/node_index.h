#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace gputally::chargeback {

// What a node is billed as: on Azure its scale set, which is one pool, and otherwise itself.
std::string billed_group(std::string_view provider_id);

// Finds the node that a cloud's bill means. Kubernetes and the bill spell one machine differently:
// "aws:///us-east-1a/i-0abc" is billed as "i-0abc" or under its ARN.
class NodeIndex {
 public:
  // The IDs must outlive this.
  explicit NodeIndex(const std::vector<std::string>& provider_ids);

  // The node's provider ID; null for none, and where several would fit.
  [[nodiscard]] const std::string* find(std::string_view resource_id,
                                        std::string_view resource_name) const;

 private:
  std::unordered_map<std::string, const std::string*> nodes_;
};

}  // namespace gputally::chargeback
