#include "optimise/adapters/inspect.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/core/spelling.h"
#include "base/render/numbers.h"
#include "optimise/adapters/adapter.h"
#include "optimise/adapters/difference.h"
#include "optimise/sizing/model_shape.h"

namespace gputally::adapters {
namespace {

using Fit = Candidate::Fit;
using tensors::Tensor;

// Two models that were trained apart are about 1.4 from each other.
constexpr double kMostRelatedDistance = 1;

Tensor first_rows(Tensor tensor) {
  constexpr std::uint64_t kRows = 32;
  tensor.shape[0] = std::min(tensor.shape[0], kRows);
  tensor.bytes = tensors::count_of(tensor.shape) * size_of(*tensor.type());
  return tensor;
}

// From the first rows of every layer, so that it is quick for a model of any size.
Result<Candidate> weigh(const Model& tuned, const Model& base) {
  double change = 0;
  double size = 0;
  for (const Pair& pair : TRY(pair_up(base, tuned))) {
    if (pair.role != Role::linear) continue;
    const Difference difference = TRY(subtract(first_rows(pair.base), first_rows(pair.tuned)));
    change = std::hypot(change, difference.change);
    size = std::hypot(size, std::min(difference.base_size, difference.tuned_size));
  }
  if (size == 0) return Candidate{.fit = Fit::shapes, .words = "its shapes fit"};
  const double distance = change / size;
  if (distance > kMostRelatedDistance) {
    return Candidate{.distance = distance, .words = "its weights are unrelated"};
  }
  return Candidate{.fit = Fit::related,
                   .distance = distance,
                   .words = "its sampled weights differ by " + render::percent(distance, 2)};
}

Result<Candidate> weigh(const Adapter& adapter, const Model& base) {
  if (const std::vector<std::string> strays = adapter.strays(base); !strays.empty()) {
    return Candidate{.words = "it has nothing that fits " + list_names(strays, 1)};
  }
  const std::string wanted = adapter.manifest["base_digest"].text();
  if (wanted.empty()) {
    const bool checked = !adapter.modules.empty();
    return Candidate{.fit = Fit::shapes,
                     .words = checked ? "its names and shapes fit" : "there is nothing to go by"};
  }
  if (TRY(digest_of(base.tensors)) != wanted) {
    return Candidate{.words = "its shapes fit, but its digest is not the manifest's"};
  }
  return Candidate{.fit = Fit::exact, .words = "its digest is the manifest's"};
}

template <class Subject>
Result<void> find_base(Inspection& inspection, const Subject& subject,
                       const std::vector<Path>& folders) {
  for (const Path& folder : folders) {
    const Result<Candidate> weighed = weigh(subject, TRY(Model::open(folder)));
    if (!weighed && weighed.error().kind != Error::Kind::bad_input) {
      return std::unexpected(weighed.error());
    }
    inspection.candidates.push_back(weighed ? *weighed
                                            : Candidate{.words = weighed.error().message});
    inspection.candidates.back().folder = folder;
  }
  std::vector<Candidate>& all = inspection.candidates;
  const auto order = [](const Candidate& candidate) {
    return std::pair(-std::to_underlying(candidate.fit), candidate.distance);
  };
  std::ranges::stable_sort(all, {}, order);
  if (all.empty() || all.front().fit == Fit::no) return {};
  if (all.size() > 1 && all[1].fit == Fit::shapes && all[0].fit == Fit::shapes) {
    inspection.notes.emplace_back(
        "Shapes alone cannot tell these candidates apart. `gputally adapter verify` can.");
  } else {
    inspection.base = all.front().folder;
  }
  return {};
}

void add_memory(Inspection& inspection, const InspectRequest& request, const Model& model,
                std::size_t rank, double adapter_bytes) {
  const Result<sizing::ModelShape> shape = sizing::read_model_shape(model.folder / "config.json");
  if (!shape) {
    inspection.notes.push_back("The size of the KV cache is unknown: " + shape.error().message);
    return;
  }
  inspection.memory = {
      .copies = request.copies,
      .kv_tokens = request.kv_tokens,
      .rank = rank,
      .weights = static_cast<double>(model.bytes()),
      .adapter = adapter_bytes,
      .kv_cache = shape->kv_bytes_per_token * static_cast<double>(request.kv_tokens)};
}

Result<Inspection> inspect_checkpoint(const InspectRequest& request) {
  const Model model = TRY(Model::open(request.folder));
  Inspection::Checkpoint checkpoint{.family = model.family, .tensors = model.tensors.size()};
  std::map<std::string, std::uint64_t> bytes_by_type;
  std::uint64_t adapter_bytes = 0;
  for (const auto& [name, tensor] : model.tensors) {
    checkpoint.parameters += tensors::count_of(tensor.shape);
    bytes_by_type[tensor.type_name] += tensor.bytes;
    if (role_of(tensor) != Role::linear) continue;
    adapter_bytes += request.rank * (tensor.shape[0] + tensor.shape[1]) * size_of(*tensor.type());
  }
  checkpoint.type_name = std::ranges::max_element(bytes_by_type, {}, [](const auto& type) {
                           return type.second;
                         })->first;
  Inspection inspection{.folder = request.folder, .bytes = model.bytes(), .checkpoint = checkpoint};
  TRY(find_base(inspection, model, request.candidates));
  add_memory(inspection, request, model, request.rank, static_cast<double>(adapter_bytes));
  return inspection;
}

std::vector<Inspection::Lora::Group> groups_of(const Adapter& adapter) {
  std::map<std::tuple<std::string, std::size_t, double>, std::size_t> counts;
  for (const auto& [name, module] : adapter.modules) {
    ++counts[{last_part(module_of(name)), module.rank(), module.scale}];
  }
  std::vector<Inspection::Lora::Group> groups;
  for (const auto& [key, count] : counts) {
    const auto& [kind, rank, scale] = key;
    groups.push_back({kind, rank, scale, count});
  }
  return groups;
}

Result<Inspection> inspect_adapter(const InspectRequest& request) {
  const Adapter adapter = TRY(Adapter::open(request.folder));
  Inspection inspection{
      .folder = request.folder, .bytes = adapter.bytes, .notes = adapter.warnings};
  for (const Document& note : adapter.manifest["notes"].items()) {
    inspection.notes.push_back(note.text());
  }
  TRY(find_base(inspection, adapter, request.candidates));
  std::optional<Model> base;
  // Candidates that cannot be told apart are of one size.
  if (!inspection.candidates.empty() && inspection.candidates.front().fit != Fit::no) {
    base = TRY(Model::open(inspection.candidates.front().folder));
  }
  if (base && adapter.bytes > 0) {
    add_memory(inspection, request, *base, adapter.rank, static_cast<double>(adapter.bytes));
  } else if (request.candidates.empty()) {
    inspection.notes.emplace_back(
        "Give its base with --candidate, to check its tensors' names and size a pool.");
  } else if (!base) {
    inspection.notes.emplace_back(
        "It fits no candidate. On one of those an engine may load it and do nothing with it.");
  }
  const Offer offer = adapter.offer(base ? &*base : nullptr);
  inspection.adapter = {.method = adapter.config["peft_type"].text(),
                        .declared_base = adapter.config["base_model_name_or_path"].text(),
                        .name = offer.name,
                        .digest = adapter.digest,
                        .rank = adapter.rank,
                        .groups = groups_of(adapter),
                        .whole_tensors = adapter.whole.size(),
                        .loadings = loadings_of(offer)};
  return inspection;
}

}  // namespace

std::string_view name_of(Candidate::Fit fit) {
  constexpr std::string_view kNames[] = {"no", "shapes", "related", "exact"};
  return kNames[std::to_underlying(fit)];
}

Result<Inspection> inspect(const InspectRequest& request) {
  return Adapter::is_in(request.folder) ? inspect_adapter(request) : inspect_checkpoint(request);
}

}  // namespace gputally::adapters
