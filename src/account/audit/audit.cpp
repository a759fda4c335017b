#include "account/audit/audit.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "base/core/spelling.h"

namespace gputally::audit {
namespace {

constexpr std::array<std::string_view, 3> kOperatorNamespaces = {
    "gpu-operator", "gpu-operator-resources", "nvidia-gpu-operator"};
// Where attribution puts a trespasser that it knows only by UID.
constexpr const char* kNoNamespace = "unknown";

bool matches(const std::string& pattern, const Finding& about) {
  const std::string whole = pattern.contains('/') ? pattern : pattern + "/*";
  return fnmatch(whole.c_str(), (about.name_space + "/" + about.pod).c_str(), 0) == 0;
}

// Anyone who may create a pod can forge these marks.
std::string exemption_by_marks(const Pod& pod) {
  if (pod.owner_kind != "DaemonSet") return "";
  if (pod.operator_label) return "the GPU Operator's DaemonSet";
  if (pod.owner_name == "gputally-agent") return "gputally's agent";
  for (const char* name : {"nvidia-", "dcgm-exporter", "gpu-feature-discovery"}) {
    if (pod.name_space == "kube-system" && pod.owner_name.contains(name)) return "NVIDIA's daemon";
  }
  return "";
}

class Auditor {
 public:
  Auditor(const Inventory& inventory, const std::optional<Activity>& activity,
          const Settings& settings)
      : inventory_(inventory), activity_(activity), settings_(settings) {
    gpu_nodes_ = inventory.dra_nodes;
    for (const auto& [name, node] : inventory.nodes) {
      if (node.has_gpus) gpu_nodes_.insert(name);
    }
    for (const auto& [name, pod] : inventory.pods) {
      if (!pod.node.empty() && pod.asks_for_gpu()) gpu_nodes_.insert(pod.node);
    }
    if (!activity) return;
    gpu_nodes_.insert(activity->nodes.begin(), activity->nodes.end());
    unclaimed_ = activity->trespassers;
    report_.window = activity->window;
    report_.snapshot = activity->snapshot;
  }

  Report run() {
    for (const auto& [name, pod] : inventory_.pods) {
      check(pod);
    }
    for (const auto& [name, use] : unclaimed_) {
      file({.name_space = name.first,
            .pod = name.second,
            .node = use.node,
            .watched = true,
            .use = use},
           nullptr, {});
    }
    note_blind_spots();
    for (std::vector<Finding>* list : {&report_.findings, &report_.exempt, &report_.ruled_out}) {
      std::ranges::stable_sort(*list, {}, [](const Finding& one) {
        return std::tuple<bool, const std::string&, const std::string&>(!one.use, one.name_space,
                                                                        one.pod);
      });
    }
    return std::move(report_);
  }

 private:
  // Usage knows a pod by name or by UID, either perhaps masked, and in one window perhaps by both.
  std::optional<Trespass> claim_use(const Pod& pod) {
    if (unclaimed_.empty()) return std::nullopt;
    std::vector<PodName> names{{pod.name_space, pod.name}, {kNoNamespace, pod.uid}};
    if (const Mask* key = settings_.key.get()) {
      names.emplace_back(key->name_space(pod.name_space), key->pod(pod.name_space, pod.name));
      names.emplace_back(key->name_space(kNoNamespace), key->pod(kNoNamespace, pod.uid));
    }
    std::optional<Trespass> use;
    for (const PodName& name : names) {
      if (auto found = unclaimed_.extract(name)) (use ? *use : use.emplace()).add(found.mapped());
    }
    return use;
  }

  void check(const Pod& pod) {
    const std::optional<Trespass> use = claim_use(pod);
    if (!use && pod.finished) {
      ++report_.finished;
      return;
    }
    if (!use && inventory_.nodes.contains(pod.node) && !gpu_nodes_.contains(pod.node)) {
      ++report_.without_gpus;
      return;
    }
    ++report_.pods;
    const auto reads_env_from = [](const Container& one) {
      return one.has_env_from && !one.variable;
    };
    if (std::ranges::any_of(pod.containers, reads_env_from)) ++with_env_from_;
    file({.name_space = pod.name_space,
          .pod = pod.name,
          .node = pod.node,
          .owner = pod.owner_kind.empty() ? "" : pod.owner_kind + "/" + shown(pod.owner_name),
          .watched = use || (activity_ && activity_->nodes.contains(pod.node)),
          .use = use},
         &pod, routes_of(pod, settings_.toolkit));
  }

  [[nodiscard]] std::string shown(const std::string& name) const {
    return settings_.mask ? settings_.key->text(name) : name;
  }

  [[nodiscard]] std::string exemption(const Finding& about, const Pod* pod) const {
    for (const std::string& pattern : settings_.exempt) {
      if (matches(pattern, about)) return "--exempt";
    }
    if (std::ranges::count(kOperatorNamespaces, about.name_space) > 0) {
      return "the GPU Operator's namespace";
    }
    return pod != nullptr && !about.use ? exemption_by_marks(*pod) : "";
  }

  [[nodiscard]] bool holds_every_card(const Pod& pod) const {
    const auto node = inventory_.nodes.find(pod.node);
    return node != inventory_.nodes.end() && node->second.whole_cards > 0 &&
           pod.whole_cards >= node->second.whole_cards;
  }

  // Puts each of a pod's routes on one of the three lists.
  void file(Finding about, const Pod* pod, std::vector<Route> routes) {
    const auto is_open = [](const Route& route) { return route.closed_by.empty(); };
    if (about.use && std::ranges::none_of(routes, is_open)) {
      routes.push_back(unexplained_route(pod));
    }
    if (routes.empty()) return;
    const std::string exempt = exemption(about, pod);
    if (settings_.mask) {
      about.pod = settings_.key->pod(about.name_space, about.pod);
      about.name_space = settings_.key->name_space(about.name_space);
    }
    for (Route& route : routes) {
      route.container = shown(route.container);
      about.reason = exempt.empty() ? route.closed_by : exempt;
      if (about.reason.empty() && !about.use && holds_every_card(*pod)) {
        about.reason = "it was given every card of its node";
      }
      about.route = std::move(route);
      std::vector<Finding>& excused = exempt.empty() ? report_.ruled_out : report_.exempt;
      (about.reason.empty() ? report_.findings : excused).push_back(about);
    }
  }

  void note(std::string sentence) { report_.blind_spots.push_back(std::move(sentence)); }

  void note_blind_spots() {
    const bool variable_works = !settings_.toolkit || settings_.toolkit->accepts_variable;
    note(fmt::format(
        "An image's own environment. CUDA images set {}=all, so where NVIDIA's runtime is the "
        "default, a container {}without a GPU request sees every card, and no pod spec shows it.",
        kVariable, variable_works ? "" : "with CAP_SYS_ADMIN and "));
    if (variable_works && with_env_from_ > 0) {
      note(fmt::format("What envFrom sets, in {} of the pods.", with_env_from_));
    }
    if (!settings_.toolkit) {
      note(
          "The runtime's settings. Give the toolkit's config.toml with --runtime-config to "
          "confirm or rule out the variable.");
    }
    if (inventory_.nodes.empty()) {
      note("Which nodes have GPUs, so pods on all of them are listed. " +
           (inventory_.nodes_fault.empty() ? "Give `kubectl get pods,nodes -A -o json`."
                                           : inventory_.nodes_fault));
    }
    const auto is_masked = [](const auto& entry) { return Mask::is_masked(entry.first.second); };
    if (!settings_.key && std::ranges::any_of(unclaimed_, is_masked)) {
      note("Which pods the masked names stand for. Give their key with --mask-key-file.");
    }
    note_coverage();
  }

  void note_coverage() {
    if (!activity_) {
      note(
          "Who is using a card. Add gputally-agent's metrics with --prometheus, --metrics or "
          "--ledger.");
      return;
    }
    std::vector<std::string> missed;
    std::ranges::set_difference(gpu_nodes_, activity_->nodes, std::back_inserter(missed));
    if (activity_->nodes.empty()) {
      note("Who is using a card: the metrics have nothing from gputally-agent in the window.");
    } else if (!missed.empty()) {
      note(fmt::format("Who is using a card on {}, where gputally-agent reported nothing.",
                       list_names(missed)));
    }
  }

  const Inventory& inventory_;
  const std::optional<Activity>& activity_;
  const Settings& settings_;
  std::set<std::string> gpu_nodes_;
  std::map<PodName, Trespass> unclaimed_;
  std::int64_t with_env_from_ = 0;
  Report report_;
};

}  // namespace

void Trespass::add(const Trespass& other) {
  if (other.last > last) node = other.node;
  cards.insert(other.cards.begin(), other.cards.end());
  time += other.time;
  last = std::max(last, other.last);
}

void Activity::add(const records::Period& period) {
  for (const records::Record& record : period.records) {
    const records::Line& line = *record.line;
    if (line.evidence != records::Evidence::agent) continue;
    clusters.insert(period.cluster);
    nodes.insert(line.node->name);
    if (line.kind != records::Kind::trespass) continue;
    trespassers[{line.pod->name_space, line.pod->name}].add(
        {.node = line.node->name,
         .cards = {line.card->uuid},
         .time = record.amounts[records::Basis::memory].time,
         .last = snapshot ? record.interval.start : record.interval.end});
  }
}

Report audit(const Inventory& inventory, const std::optional<Activity>& activity,
             const Settings& settings) {
  return Auditor(inventory, activity, settings).run();
}

}  // namespace gputally::audit
