#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "app/queries/pack.h"
#include "app/queries/pack_cells.h"
#include "base/core/gpu_catalogue.h"
#include "base/core/text.h"
#include "base/render/numbers.h"
#include "optimise/packing/mig.h"

namespace gputally::queries {
namespace {

namespace cells = pack_cells;
using packing::kCardUnits;
using tables::Row;

constexpr std::int64_t kBytesPerMib = std::int64_t{1} << 20;
constexpr std::size_t kMaxNameBytes = 512;

// Gives each copy of each row a name of its own.
class Names {
 public:
  Names(std::string_view noun, std::size_t most) : noun_(noun), most_(most) {}

  Result<std::vector<std::string>> of(const Row& row) {
    TRY(check_text(row));
    const auto most = static_cast<std::int64_t>(most_);
    const std::int64_t copies = TRY(cells::whole_number(row, cells::copies, most)).value_or(1);
    if (std::ssize(lines_) + copies > most) {
      return row.refuse("there are more than " + render::counted(most, noun_),
                        "Pack one pool at a time.");
    }
    const std::string_view stem = row.text(cells::name);
    std::vector<std::string> names;
    for (std::int64_t copy = 1; copy <= copies; ++copy) {
      names.push_back(copies == 1 ? std::string(stem) : fmt::format("{}-{}", stem, copy));
      const auto [first, is_new] = lines_.emplace(names.back(), row.line());
      if (is_new) continue;
      return row.refuse(fmt::format("{} \"{}\" is also on line {}", noun_, printable(names.back()),
                                    first->second),
                        "Give each its own name, or count copies in a column replicas.");
    }
    return names;
  }

 private:
  [[nodiscard]] Result<void> check_text(const Row& row) const {
    const std::string_view name = row.text(cells::name);
    if (name.empty()) return row.refuse(fmt::format("the {} has no name", noun_), "Give it one.");
    if (name.size() > kMaxNameBytes || row.text(cells::model).size() > kMaxNameBytes) {
      return row.refuse(fmt::format("a name or model is longer than {} bytes", kMaxNameBytes),
                        "Check the row's quotes and delimiters.");
    }
    if (equal_ignoring_case(name, "total") || equal_ignoring_case(name, "grand total")) {
      return row.refuse(fmt::format("the row looks like a total, not a {}", noun_),
                        "Remove it, or give it another name.");
    }
    return {};
  }

  std::string_view noun_;
  std::size_t most_;
  std::unordered_map<std::string, std::size_t> lines_;
};

// `gpu_milli` is the part of each of the pod's cards, as in Alibaba's traces.
Result<std::optional<std::int64_t>> units_of(const Row& row) {
  const auto units = TRY(cells::card_units(row));
  const auto milli = TRY(cells::whole_number(row, cells::gpu_milli, 1000 * packing::kMaxCards));
  if (!milli) return units;
  const std::int64_t part = *milli * (kCardUnits / 1000);
  if (!units || (units == kCardUnits && part > 0 && part <= kCardUnits)) return part;
  if (part == units || (part == kCardUnits && *units % kCardUnits == 0)) return units;
  return row.refuse(cells::gpu_milli, fmt::format("{} does not go with the number of GPUs", *milli),
                    "Write 1 to 1000 for one GPU, 1000 for several, and 0 for none.");
}

Result<void> read_gpu(const Row& row, packing::Pod& pod, bool& unit_assumed) {
  const auto units = TRY(units_of(row));
  const auto bytes = TRY(cells::gpu_bytes(row, unit_assumed));
  pod.gpu_bytes = bytes.value_or(0);
  pod.mig_profile = lower_case(row.text(cells::mig_profile));
  const bool is_mig = !pod.mig_profile.empty();
  if (!units && !bytes && !is_mig) {
    return row.refuse("the pod has no gpus, gpu_memory or mig_profile",
                      "Fill a column with one of these names. For no GPU, write 0.");
  }
  if (is_mig && (pod.mig_profile.size() > 32 || !packing::is_mig_profile(pod.mig_profile))) {
    return row.refuse(cells::mig_profile, "it names no GPU instance", "Write one such as 3g.40gb.");
  }
  if (is_mig || pod.gpu_bytes > 0) {
    const bool both = is_mig && pod.gpu_bytes > 0;
    if (!both && units.value_or(kCardUnits) == kCardUnits) return {};
    return row.refuse("the pod gives its GPU in two ways",
                      "Keep one of gpus, gpu_memory and mig_profile; or set gpus to 1.");
  }
  const std::int64_t asked = units.value_or(0);
  if (asked > kCardUnits && asked % kCardUnits != 0) {
    return row.refuse(
        fmt::format("{} cards cannot be given to one pod", static_cast<double>(asked) / kCardUnits),
        "Ask for whole cards, or for a part of one.");
  }
  pod.cards = static_cast<int>(asked / kCardUnits);
  pod.units = asked % kCardUnits;
  return {};
}

Result<packing::Pod> pod_of(const Row& row, bool& unit_assumed) {
  packing::Pod pod;
  TRY(read_gpu(row, pod, unit_assumed));
  pod.cpu_milli = TRY(cells::milli_cpus(row)).value_or(0);
  pod.memory_mib = (TRY(cells::memory_bytes(row)).value_or(0) + kBytesPerMib - 1) / kBytesPerMib;
  for (const std::string_view model : split(row.text(cells::model), "|,;")) {
    if (!trimmed(model).empty()) pod.models.emplace_back(trimmed(model));
  }
  return pod;
}

Result<packing::Node> node_of(const Row& row, const PackRequest& request, bool& unit_assumed) {
  const auto cards = TRY(cells::whole_number(row, cells::gpus, packing::kMaxCards));
  if (!cards) return row.refuse(cells::gpus, "is empty", "For no GPU, write 0.");
  packing::Node node{.cards = static_cast<int>(*cards),
                     .model = std::string(row.text(cells::model)),
                     .cpu_milli = TRY(cells::milli_cpus(row))};
  if (const auto bytes = TRY(cells::memory_bytes(row))) node.memory_mib = *bytes / kBytesPerMib;

  if (const auto bytes = TRY(cells::gpu_bytes(row, unit_assumed)); bytes > 0) {
    node.card_bytes = bytes;
  } else if (const auto known = model_memory(node.model)) {
    node.card_bytes = static_cast<std::int64_t>(*known);
  }
  if (node.model.empty()) node.model = request.model;
  return node;
}

template <class Item, class Read>
Result<std::vector<Item>> read_items(const std::string& path, const tables::Layout& layout,
                                     Names names, Read read) {
  std::vector<Item> items;
  TRY(tables::read_table_file(path, layout, [&](const Row& row) -> Result<void> {
    std::vector<std::string> copies = TRY(names.of(row));
    const Item item = TRY(read(row));
    for (std::string& name : copies)
      items.emplace_back(item).name = std::move(name);
    return {};
  }));
  return items;
}

// The card's size matters only if a pod asks for memory and some card's is not known.
Result<void> settle_card_bytes(const PackRequest& request, PackInput& input) {
  packing::Problem& problem = input.problem;
  const auto asks = [](const packing::Pod& pod) { return pod.gpu_bytes > 0; };
  const auto unknown = [](const packing::Node& node) { return node.cards > 0 && !node.card_bytes; };
  if (std::ranges::none_of(problem.pods, asks)) return {};
  if (!problem.nodes.empty() && std::ranges::none_of(problem.nodes, unknown)) return {};

  if (request.card_bytes) {
    problem.card_bytes = *request.card_bytes;
  } else if (const auto known = model_memory(problem.model)) {
    problem.card_bytes = static_cast<std::int64_t>(*known);
    input.assumptions.push_back(fmt::format("Each {} has {} MiB, as nvidia-smi reports it.",
                                            problem.model, render::number(*known / kMiB, 0)));
  } else if (!request.model.empty()) {
    return bad_input(fmt::format("--model: the memory of \"{}\" is not known", request.model),
                     "Give it with --gpu-memory, such as 48GB.");
  } else {
    input.assumptions.push_back(
        fmt::format("A card{} is taken to have 80 GiB. Change that with --gpu-memory or --model.",
                    problem.nodes.empty() ? "" : " of unknown size"));
  }
  return {};
}

void settle_mig_model(PackInput& input) {
  packing::Problem& problem = input.problem;
  std::vector<std::string> profiles;
  for (const packing::Pod& pod : problem.pods) {
    if (!pod.mig_profile.empty()) profiles.push_back(pod.mig_profile);
  }
  if (profiles.empty() || !problem.model.empty() || !problem.nodes.empty()) return;
  problem.model = packing::likely_mig_model(profiles);
  input.assumptions.push_back(fmt::format(
      "MIG profiles are taken to be those of the {}. Change that with --model.", problem.model));
}

}  // namespace

Result<std::int64_t> parse_card_bytes(std::string_view text) {
  text = trimmed(text);
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  const std::string_view unit = trimmed(text.substr(digits.size()));
  const double bytes =
      parse_number(digits).value_or(0) * cells::bytes_per(unit.empty() ? "GB" : unit).value_or(0);
  if (bytes < kMiB || bytes > packing::kMaxCardBytes) {
    return bad_input(fmt::format("\"{}\" is not the memory of a card", text),
                     "Write a size such as 80GB or 24576Mi.");
  }
  return static_cast<std::int64_t>(std::ceil(bytes));
}

Result<PackInput> read_pack_input(const PackRequest& request) {
  PackInput input{.problem = {.model = request.model}};
  packing::Problem& problem = input.problem;
  bool unit_assumed = false;
  problem.pods = TRY(read_items<packing::Pod>(
      request.pods_path, cells::layout({"name", "pod", "pod_name"}, false),
      Names("pod", packing::kMaxPods), [&](const Row& row) { return pod_of(row, unit_assumed); }));
  if (problem.pods.empty()) {
    return bad_input(request.pods_path + ": lists no pods", "Add a row for each under the header.");
  }
  if (!request.nodes_path.empty()) {
    problem.nodes = TRY(read_items<packing::Node>(
        request.nodes_path, cells::layout({"name", "sn", "node", "node_name"}, true),
        Names("node", packing::kMaxNodes),
        [&](const Row& row) { return node_of(row, request, unit_assumed); }));
    if (problem.nodes.empty()) {
      return bad_input(request.nodes_path + ": lists no nodes",
                       "Add a row for each, or leave out --nodes.");
    }
  }
  if (unit_assumed) input.assumptions.emplace_back("A gpu_memory with no unit is read as GB.");
  settle_mig_model(input);
  TRY(settle_card_bytes(request, input));
  return input;
}

}  // namespace gputally::queries
