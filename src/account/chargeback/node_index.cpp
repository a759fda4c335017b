#include "account/chargeback/node_index.h"

#include "base/core/text.h"

namespace gputally::chargeback {
namespace {

// Azure numbers machines within a scale set, so only their whole path tells them apart. Elsewhere
// the last part is an instance's ID or name.
std::string short_form(const std::string& id) {
  const std::size_t path = id.find("/subscriptions/");
  return id.substr(path != std::string::npos ? path : id.rfind('/') + 1);
}

}  // namespace

std::string billed_group(std::string_view provider_id) {
  const std::string id = lower_case(provider_id);
  const bool in_scale_set = id.contains("/virtualmachinescalesets/");
  return in_scale_set ? id.substr(0, id.rfind("/virtualmachines/")) : id;
}

NodeIndex::NodeIndex(const std::vector<std::string>& provider_ids) {
  for (const std::string& provider_id : provider_ids) {
    const std::string id = lower_case(provider_id);
    const std::string form = short_form(id);
    if (form.empty()) continue;
    const auto [known, is_new] = nodes_.emplace(form, &provider_id);
    if (!is_new && known->second != nullptr && !equal_ignoring_case(*known->second, id)) {
      known->second = nullptr;
    }
    nodes_[id] = &provider_id;
    nodes_.emplace(short_form(billed_group(id)), &provider_id);
  }
}

const std::string* NodeIndex::find(std::string_view resource_id,
                                   std::string_view resource_name) const {
  const std::string id = lower_case(resource_id);
  auto found = nodes_.find(id);
  if (found == nodes_.end()) found = nodes_.find(short_form(id));
  // Google's ID ends in a number, and a provider ID in the machine's name.
  if (found == nodes_.end() && id.starts_with("//compute.googleapis.com/")) {
    found = nodes_.find(short_form(lower_case(resource_name)));
  }
  return found == nodes_.end() ? nullptr : found->second;
}

}  // namespace gputally::chargeback
