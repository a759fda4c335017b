#include "app/queries/audit.h"

#include <fmt/core.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/core/spelling.h"
#include "io/prometheus/input.h"

namespace gputally::queries {
namespace {

using audit::Inventory;

const kube::Collection kPods{"v1", "pods"};
const kube::Collection kNodes{"v1", "nodes"};
const kube::Collection kSlices{.api_version = "resource.k8s.io/v1",
                               .resource = "resourceslices",
                               .field_selector = "spec.driver=gpu.nvidia.com"};

Result<std::unique_ptr<prometheus::Input>> open_input(const std::string& path,
                                                      const std::string& name) {
  auto input = prometheus::Input::open(path);
  if (!input) return std::unexpected(input.error().at(name));
  return input;
}

// Returns whether the file is a list of pods, if only an empty one.
Result<bool> read_file(const std::string& path, Inventory& inventory) {
  const std::string name = path == "-" ? "standard input" : path;
  const auto input = TRY(open_input(path, name));
  bool any_known = false;
  std::optional<std::string> other_kind;
  const auto put = [&](const kube::Value& object) -> Result<void> {
    if (TRY(inventory.put(object))) {
      any_known = true;
    } else {
      other_kind = object["kind"].text().substr(0, 63);
    }
    return {};
  };
  const auto bytes = [&](std::span<char> buffer) { return input->read(buffer); };
  const kube::Value last = TRY(kube::read_objects(kube::ByteSource(bytes), name, put));
  constexpr const char* kHint = "Give what `kubectl get pods,nodes -A -o json` prints.";
  if (other_kind && !any_known) {
    return bad_input(fmt::format("{}: holds no pods, but {}", name,
                                 other_kind->empty() ? "other JSON" : "a " + *other_kind),
                     kHint);
  }
  if (!last["metadata"]["continue"].text().empty()) {
    return bad_input(name + ": holds only one page of a longer list", kHint);
  }
  return !any_known;
}

kube::ObjectSink put_into(Inventory& inventory) {
  return [&inventory](const kube::Value& object) -> Result<void> {
    TRY(inventory.put(object));
    return {};
  };
}

// Slices only add to the evidence of labels, and most clusters have none or forbid reading them.
void add_slices(const kube::Client& cluster, Inventory& inventory) {
  std::ignore = cluster.list(kSlices, {.reset = [] {}, .put = put_into(inventory)});
}

// The audit can do without nodes, and says so.
void do_without_nodes(Inventory& inventory, const Error& error) {
  inventory.nodes.clear();
  inventory.nodes_fault = error.message + ". " + error.hint;
}

// An inventory that two watches keep up to date.
class LiveInventory {
 public:
  LiveInventory(const kube::Client& cluster, std::function<void(const std::string&)> warn)
      : cluster_(cluster), warn_(std::move(warn)) {
    add_slices(cluster, inventory_);
    pods_ = std::jthread([this](const std::stop_token& stop) { follow_pods(stop); });
    nodes_ = std::jthread([this](const std::stop_token& stop) { follow_nodes(stop); });
  }

  Result<bool> next(const std::function<Result<bool>(const Inventory&)>& look) {
    std::unique_lock lock(mutex_);
    wake_.wait_for(lock, kMinute, [&] { return changed_ || !fault_; });
    wake_.wait(lock, [&] { return (pods_whole_ && nodes_whole_) || !fault_; });
    TRY(fault_);
    changed_ = false;
    return look(inventory_);
  }

 private:
  template <class Change>
  Result<void> locked(Change change) {
    const std::scoped_lock lock(mutex_);
    change();
    wake_.notify_one();
    return {};
  }

  template <class Objects, class Name>
  kube::Observer observer(Objects& objects, bool& whole, Name name_of) {
    const auto reset = [&] {
      const std::scoped_lock lock(mutex_);
      objects.clear();
      whole = false;
    };
    const auto put = [this](const kube::Value& object) {
      const std::scoped_lock lock(mutex_);
      return put_into(inventory_)(object);
    };
    const auto remove = [&, name_of](const kube::Value& object) {
      return locked([&] { objects.erase(name_of(object)); });
    };
    const auto settled = [&] { return locked([&] { whole = changed_ = true; }); };
    const auto interrupted = [this](const Error& error) {
      warn_(error.message + ". Trying again.");
    };
    return {reset, put, remove, settled, interrupted};
  }

  void follow_pods(const std::stop_token& stop) {
    const Result<void> ended =
        cluster_.watch(kPods, observer(inventory_.pods, pods_whole_, audit::pod_name), stop);
    std::ignore = locked([&] { fault_ = ended; });
  }

  void follow_nodes(const std::stop_token& stop) {
    const auto name_of = [](const kube::Value& node) { return node["metadata"]["name"].text(); };
    const Result<void> ended =
        cluster_.watch(kNodes, observer(inventory_.nodes, nodes_whole_, name_of), stop);
    if (ended) return;
    std::ignore = locked([&] {
      do_without_nodes(inventory_, ended.error());
      nodes_whole_ = changed_ = true;
    });
  }

  const kube::Client& cluster_;
  std::function<void(const std::string&)> warn_;
  std::mutex mutex_;
  std::condition_variable wake_;
  Inventory inventory_;
  bool pods_whole_ = false;
  bool nodes_whole_ = false;
  bool changed_ = false;
  Result<void> fault_;
  // Last, so that they stop before the rest goes.
  std::jthread pods_;
  std::jthread nodes_;
};

}  // namespace

Result<Inventory> read_inventory(const std::vector<std::string>& files) {
  Inventory inventory;
  bool any_empty_list = false;
  for (const std::string& file : files) {
    any_empty_list = TRY(read_file(file, inventory)) || any_empty_list;
  }
  if (!inventory.pods.empty() || any_empty_list) return inventory;
  return bad_input(list_names(files) + ": there are no pods here",
                   "Add what `kubectl get pods -A -o json` prints.");
}

Result<Inventory> read_inventory(const kube::Client& cluster) {
  Inventory inventory;
  TRY(cluster.list(kPods, {.reset = [&] { inventory.pods.clear(); }, .put = put_into(inventory)}));
  const Result<void> nodes =
      cluster.list(kNodes, {.reset = [&] { inventory.nodes.clear(); }, .put = put_into(inventory)});
  if (!nodes) do_without_nodes(inventory, nodes.error());
  add_slices(cluster, inventory);
  return inventory;
}

Result<audit::Toolkit> read_toolkit_file(const std::string& path) {
  const auto input = TRY(open_input(path, path));
  if (input->fault()) return std::unexpected(input->fault()->at(path));
  if (input->is_small()) return audit::read_toolkit(input->head(), path);
  return bad_input(path + ": larger than 64 KiB", "Give the toolkit's config.toml.");
}

Result<audit::Activity> read_activity(const UsageSource& source, Interval window,
                                      const Listeners& listeners) {
  audit::Activity activity{.window = window, .snapshot = source.facts().snapshot};
  const auto add = [&](const records::Period& period) {
    activity.add(period);
    return Result<void>();
  };
  TRY(source.read({.window = window}, add, listeners));
  if (activity.clusters.size() <= 1) return activity;
  return bad_input(
      fmt::format("{}: the agent reports from several clusters: {}", source.facts().description,
                  list_names({activity.clusters.begin(), activity.clusters.end()})),
      "Choose that of the pods with --selector 'cluster=\"NAME\"', or for a ledger "
      "with --cluster.");
}

Result<void> watch_inventory(const kube::Client& cluster,
                             const std::function<Result<bool>(const Inventory&)>& look,
                             const std::function<void(const std::string&)>& warn) {
  LiveInventory live(cluster, warn);
  while (TRY(live.next(look))) {
    // Each look goes over every pod, so a burst of changes gets one.
    std::this_thread::sleep_for(kSecond / 4);
  }
  return {};
}

}  // namespace gputally::queries
