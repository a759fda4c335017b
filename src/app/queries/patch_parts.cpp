#include "app/queries/patch_parts.h"

#include <fmt/core.h>
#include <yaml-cpp/emitter.h>

#include "app/queries/waste_words.h"
#include "base/core/text.h"
#include "base/render/numbers.h"
#include "queries_templates.h"

namespace gputally::queries {
namespace {

using render::Fields;
using waste::Engine;
using waste::Workload;

std::string patch_command(const Workload& workload, std::string_view type) {
  return fmt::format("kubectl -n {} patch {} {} --type={} --patch-file {}", workload.name_space,
                     lower_case(workload.kind), workload.name, type, kThisFile);
}

Result<std::string> pod_spec_path(const Workload& workload) {
  TRY(check_names(workload));
  if (workload.kind == "Pod") return "/spec";
  if (workload.kind == "CronJob") return "/spec/jobTemplate/spec/template/spec";
  for (const char* kind : {"Deployment", "StatefulSet", "ReplicaSet", "DaemonSet", "Job"}) {
    if (workload.kind == kind) return "/spec/template/spec";
  }
  return bad_input(fmt::format("Where {} {} describes its pods is not known, so change it by hand.",
                               workload.kind, name_of(workload)));
}

std::string memory_flag(const PodChange& change) {
  const std::string fraction = render::plain(change.memory_fraction, 3);
  if (change.memory_fraction <= 0) return {};
  if (change.engine == Engine::vllm) return "--gpu-memory-utilization=" + fraction;
  return change.engine == Engine::sglang ? "--mem-fraction-static=" + fraction : "";
}

}  // namespace

bool is_kubernetes_name(std::string_view name, bool dots) {
  constexpr std::size_t kLongestLabel = 63;
  constexpr std::size_t kLongestSubdomain = 253;
  if (name.size() > (dots ? kLongestSubdomain : kLongestLabel)) return false;
  if (const std::size_t dot = name.find('.'); dots && dot != std::string_view::npos) {
    return is_kubernetes_name(name.substr(0, dot), true) &&
           is_kubernetes_name(name.substr(dot + 1), true);
  }
  return !name.empty() && name.front() != '-' && name.back() != '-' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

render::Markup scalar(const std::string& text) {
  YAML::Emitter out;
  out << YAML::EscapeNonAscii << YAML::DoubleQuoted << text;
  return {out.c_str()};
}

Fields naming(const Workload& workload) {
  return {{"kind", scalar(workload.kind)},
          {"name", scalar(workload.name)},
          {"namespace", scalar(workload.name_space)}};
}

std::string yaml(const char* text, Fields fields, const Fields& more) {
  for (const auto& [name, value] : more.values()) {
    fields.set(name, value);
  }
  return render::fill(text, fields).html;
}

Result<void> check_names(const Workload& workload) {
  if (is_kubernetes_name(workload.name_space, false) && is_kubernetes_name(workload.name, true)) {
    return {};
  }
  return bad_input(fmt::format("{} is not a valid Kubernetes name.", name_of(workload)));
}

Result<void> check_scalable(const Workload& workload) {
  TRY(check_names(workload));
  for (const char* kind : {"Deployment", "StatefulSet", "ReplicaSet"}) {
    if (workload.kind == kind) return {};
  }
  return bad_input(fmt::format("{} {} has no replicas to set, so change it by hand.", workload.kind,
                               name_of(workload)));
}

Result<PatchStep> replicas_step(const Workload& workload, int replicas) {
  TRY(check_scalable(workload));
  return PatchStep{
      .label = "replicas",
      .notes = {fmt::format("Sets the replicas of {} to {}. An autoscaler, Argo CD or Flux may set "
                            "them back: then make the change there.",
                            name_of(workload), replicas)},
      .commands = {patch_command(workload, "merge")},
      .yaml = yaml(templates::patch_replicas_yaml, naming(workload),
                   {{"replicas", std::to_string(replicas)}})};
}

Result<PatchStep> pod_step(const Workload& workload, const PodChange& change) {
  const std::string path = TRY(pod_spec_path(workload));
  const std::string flag = memory_flag(change);
  std::string key = change.resource;
  key.replace(key.find('/'), 1, "~1");
  Fields fields{{"pod", render::Markup{path}},
                {"resource", key},
                {"amount", std::to_string(change.amount)},
                {"flag", flag}};
  if (!change.product.empty()) fields.set("product", scalar(change.product));

  PatchStep step{
      .label = "pods",
      .notes = {fmt::format(
          "Makes each pod of {} ask for {} of {}. Metrics do not name containers, so this assumes "
          "that the first has nvidia.com/gpu in its limits, and fails as a whole if not. If that "
          "container has no requests at all, delete the operations on them.",
          name_of(workload), change.amount, change.resource)},
      .commands = {patch_command(workload, "json")},
      .yaml = yaml(templates::patch_pods_yaml, fields)};
  if (!flag.empty()) {
    step.notes.emplace_back(
        "It also assumes that the container's args are the engine's flags, not a shell script. The "
        "memory flag goes last, where it overrides an earlier one.");
  } else if (change.memory_fraction > 0) {
    step.notes.push_back(fmt::format("Keep the program to {} of the device's memory yourself.",
                                     render::percent(change.memory_fraction)));
  }
  if (workload.kind == "Job" || workload.kind == "Pod") {
    step.notes.push_back(fmt::format(
        "A {} cannot be changed once made. The command prints your MANIFEST with the change, for "
        "the next run.",
        workload.kind));
    step.commands = {fmt::format(
        "kubectl patch --local -f MANIFEST --type=json --patch-file {} -o yaml", kThisFile)};
  }
  return step;
}

}  // namespace gputally::queries
