#include "optimise/adapters/writer.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/tensors/gguf.h"
#include "io/tensors/safetensors.h"
#include "optimise/adapters/gguf_layout.h"

namespace gputally::adapters {
namespace {

using Json = nlohmann::ordered_json;
using tensors::FloatType;
using tensors::Outgoing;
using Names = std::set<std::string>;

// The two factors of one tensor, each as `rank` rows. A faces the input and B the output.
class Halves {
 public:
  enum Side : std::uint8_t { a, b };

  Halves(const Contents& contents, std::size_t index) : contents_(&contents), index_(index) {}

  // `upright` turns the rows into columns, and `heads` is as in GgufPlace.
  [[nodiscard]] Outgoing outgoing(Side side, std::string name, FloatType type, bool upright,
                                  std::size_t heads = 0) const {
    const std::size_t rank = contents_->decision.rank;
    const auto write = [*this, side, type, upright,
                        heads](tensors::OutputFile& file) -> Result<void> {
      Matrix matrix = TRY(read(side));
      if (upright) matrix = interleaved(matrix.transposed(), heads);
      return file.write(narrowed(type, matrix.values));
    };
    const tensors::Shape shape{upright ? length(side) : rank, upright ? rank : length(side)};
    return {std::move(name), type, shape, write};
  }

 private:
  [[nodiscard]] const Pair& pair() const { return contents_->pairs[index_]; }

  [[nodiscard]] bool is_left(Side side) const {
    const bool input_first = pair().role == Role::embedding ||
                             (pair().role == Role::linear && contents_->base.stores_transposed());
    return input_first == (side == a);
  }

  [[nodiscard]] std::size_t length(Side side) const {
    return pair().base.shape[is_left(side) ? 0 : 1];
  }

  [[nodiscard]] Result<Matrix> read(Side side) const {
    Matrix rows = Matrix::zeros(0, length(side));
    if (contents_->decision.tensors[index_].is_factored()) {
      Factors factors = TRY(contents_->factors(index_));
      rows = std::move(is_left(side) ? factors.left : factors.right);
    }
    rows.resize_rows(contents_->decision.rank);
    return rows;
  }

  const Contents* contents_;
  std::size_t index_;
};

// What goes into PEFT's two files.
class PeftAdapter {
 public:
  explicit PeftAdapter(const Contents& contents) : contents_(contents) {
    for (std::size_t index = 0; index < contents.pairs.size(); ++index) {
      if (contents.decision.tensors[index].is_factored()) targets_.insert(kind_of(index));
    }
    // PEFT refuses an adapter without a target.
    const auto first = std::ranges::find(contents.pairs, Role::linear, &Pair::role);
    if (targets_.empty() && first != contents.pairs.end()) {
      targets_.insert(last_part(module_of(first->name)));
    }
    // A bare name means every layer, so the layers that did not change get zeros.
    for (std::size_t index = 0; index < contents.pairs.size(); ++index) {
      const bool wanted = contents.pairs[index].role == Role::linear
                              ? targets_.contains(kind_of(index))
                              : contents.decision.tensors[index].is_factored();
      if (wanted) add_factors(index);
    }
    for (std::size_t index = 0; index < contents.pairs.size(); ++index) {
      if (contents.decision.tensors[index].fate == Fate::whole) carry(contents.pairs[index]);
    }
  }

  [[nodiscard]] std::vector<Outgoing> tensors() const {
    std::vector<Outgoing> all;
    all.reserve(tensors_.size());
    for (const auto& [name, tensor] : tensors_) {
      all.push_back(tensor);
    }
    return all;
  }

  [[nodiscard]] Json config() const {
    const std::size_t rank = contents_.decision.rank;
    return {{"peft_type", "LORA"},
            {"task_type", "CAUSAL_LM"},
            {"base_model_name_or_path", contents_.base_name},
            {"r", rank},
            {"lora_alpha", rank},
            {"target_modules", targets_},
            {"modules_to_save", saved_.empty() ? Json(nullptr) : Json(saved_)},
            {"bias", has_biases_ ? "all" : "none"},
            {"fan_in_fan_out", contents_.base.stores_transposed()},
            {"inference_mode", true}};
  }

 private:
  [[nodiscard]] std::string kind_of(std::size_t index) const {
    return last_part(module_of(contents_.pairs[index].name));
  }

  static std::string key_of(const std::string& name) { return std::string(kPeftPrefix) + name; }

  void add(Outgoing tensor) { tensors_.emplace(tensor.name, tensor); }

  void add_factors(std::size_t index) {
    const Pair& pair = contents_.pairs[index];
    const std::string module = module_of(pair.name);
    const bool embeds = pair.role == Role::embedding;
    const std::string a = key_of(module) + (embeds ? ".lora_embedding_A" : ".lora_A.weight");
    const std::string b = key_of(module) + (embeds ? ".lora_embedding_B" : ".lora_B.weight");
    add(Halves(contents_, index).outgoing(Halves::a, a, *pair.tuned.type(), false));
    add(Halves(contents_, index).outgoing(Halves::b, b, *pair.tuned.type(), true));
    adapted_.insert(module);
  }

  void carry(const Pair& pair) {
    const std::string module = module_of(pair.name);
    if (pair.name.ends_with(".bias")) {
      has_biases_ = true;
      const char* tail = adapted_.contains(module) ? ".base_layer.bias" : ".bias";
      add(copy_of(pair.tuned, key_of(module) + tail));
      return;
    }
    saved_.insert(module);
    // PEFT wants all of a saved module, changed or not.
    for (const Pair& other : contents_.pairs) {
      if (module_of(other.name) == module && other.tuned.type()) {
        add(copy_of(other.tuned, key_of(other.name)));
      }
    }
    // PEFT copies a saved module, which would leave a tied head with the base's weights.
    const bool has_head = std::ranges::count(contents_.pairs, Role::head, &Pair::role) > 0;
    if (pair.role == Role::embedding && !has_head) {
      saved_.insert("lm_head");
      add(copy_of(pair.tuned, key_of("lm_head.weight")));
    }
  }

  const Contents& contents_;
  Names targets_;
  Names adapted_;
  Names saved_;
  bool has_biases_ = false;
  std::map<std::string, Outgoing> tensors_;
};

bool is_lossy(const Contents& contents) {
  return contents.decision.verdict != Verdict::low_rank;
}

Result<void> write_json(const Path& path, const Json& document) {
  return tensors::write_whole(path,
                              document.dump(2, ' ', true, Json::error_handler_t::replace) + "\n");
}

}  // namespace

Result<void> write_peft(const Path& folder, const Contents& contents) {
  const PeftAdapter adapter(contents);
  tensors::Metadata metadata{{"format", "pt"}};
  if (is_lossy(contents)) metadata["gputally.lossy"] = "true";
  TRY(tensors::write_safetensors(folder / kWeightsFile, adapter.tensors(), metadata));
  return write_json(folder / kConfigFile, adapter.config());
}

Result<void> write_gguf(const Path& folder, const Contents& contents) {
  std::vector<Outgoing> all;
  for (std::size_t index = 0; index < contents.pairs.size(); ++index) {
    if (!contents.decision.tensors[index].is_factored()) continue;
    const Pair& pair = contents.pairs[index];
    const GgufPlace place = TRY(gguf_place(contents.base, pair));
    const Halves halves(contents, index);
    const bool looks_up_rows = pair.role == Role::embedding;
    all.push_back(
        halves.outgoing(Halves::a, place.name + ".lora_a", FloatType::f32, looks_up_rows));
    all.push_back(
        halves.outgoing(Halves::b, place.name + ".lora_b", FloatType::f32, true, place.heads));
  }
  tensors::GgufKeys keys{{"general.type", "adapter"},
                         {"general.architecture", *gguf_architecture(contents.base.family)},
                         {"adapter.type", "lora"},
                         {"adapter.lora.alpha", static_cast<float>(contents.decision.rank)}};
  if (is_lossy(contents)) keys.emplace_back("gputally.lossy", "true");
  return tensors::write_gguf(folder / kGgufFile, keys, all);
}

Result<void> write_manifest(const Path& folder, const Contents& contents,
                            const Manifest& manifest) {
  const Decision& decision = contents.decision;
  return write_json(folder / kManifestFile, {{"verdict", name_of(decision.verdict)},
                                             {"lossy", is_lossy(contents)},
                                             {"rank", decision.rank},
                                             {"base_digest", manifest.base_digest},
                                             {"source_digest", manifest.source_digest},
                                             {"adapter_digest", manifest.adapter_digest},
                                             {"reasons", decision.reasons},
                                             {"notes", manifest.notes}});
}

}  // namespace gputally::adapters
