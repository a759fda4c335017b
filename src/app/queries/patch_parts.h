#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/core/error.h"
#include "base/render/markup.h"
#include "optimise/waste/waste.h"

// Patches to one workload, and how its names get into them. An error's message says why a change
// cannot be a patch.
namespace gputally::queries {

// One file of a patch, less its name and what is said of the finding.
struct PatchStep {
  std::string label;               // For the file's name. It has no outside text but valid names.
  std::vector<std::string> notes;  // Paragraphs: what it does and what it assumes.
  // Shell commands, with kThisFile for the file's name. Likewise only of valid names.
  std::vector<std::string> commands;
  std::string yaml;
  bool after_extraction = false;
};

inline constexpr std::string_view kThisFile = "<this file>";

// A DNS label, as of a namespace, or with `dots` a subdomain, as of a workload.
bool is_kubernetes_name(std::string_view name, bool dots);

Result<void> check_names(const waste::Workload& workload);
Result<void> check_scalable(const waste::Workload& workload);

// YAML for any text. Always in quotes, or a namespace called "no" or "1e3" would not be text.
render::Markup scalar(const std::string& text);
// The fields kind, name and namespace, as scalars.
render::Fields naming(const waste::Workload& workload);
std::string yaml(const char* text, render::Fields fields, const render::Fields& more = {});

Result<PatchStep> replicas_step(const waste::Workload& workload, int replicas);

// What a workload's pods are to ask for.
struct PodChange {
  std::string resource = "nvidia.com/gpu";
  int amount = 1;
  std::string product;
  waste::Engine engine = waste::Engine::unknown;
  double memory_fraction = 0;
};

Result<PatchStep> pod_step(const waste::Workload& workload, const PodChange& change);

}  // namespace gputally::queries
