#include "optimise/adapters/gguf_layout.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/core/text.h"

namespace gputally::adapters {
namespace {

using Renaming = std::pair<std::string_view, std::string_view>;

constexpr Renaming kLayers[] = {
    {"q_proj", "attn_q"},      {"k_proj", "attn_k"},      {"v_proj", "attn_v"},
    {"o_proj", "attn_output"}, {"gate_proj", "ffn_gate"}, {"up_proj", "ffn_up"},
    {"down_proj", "ffn_down"},
};

Result<std::size_t> heads_of(const Model& base, const Pair& pair, std::string_view kind) {
  std::optional<double> heads = base.config["num_key_value_heads"].number();
  if (kind == "q_proj" || !heads) heads = base.config["num_attention_heads"].number();
  if (!heads) {
    return bad_input((base.folder / "config.json").string() + ": has no num_attention_heads",
                     "GGUF needs it. Check that this is the model's own config.json.");
  }
  const std::uint64_t rows = pair.base.shape[0];
  if (heads >= 1 && heads <= static_cast<double>(rows)) {
    const auto count = static_cast<std::size_t>(*heads);
    if (rows % (2 * count) == 0) return count;
  }
  return bad_input(fmt::format("{}: its number of heads does not divide the {} rows of {}",
                               (base.folder / "config.json").string(), rows, pair.name),
                   "Check that this is the model's own config.json.");
}

}  // namespace

std::optional<std::string> gguf_architecture(const std::string& family) {
  if (family == "llama" || family == "mistral") return "llama";
  if (family == "qwen2" || family == "qwen3") return family;
  return std::nullopt;
}

Result<GgufPlace> gguf_place(const Model& base, const Pair& pair) {
  if (pair.role == Role::embedding) return GgufPlace{"token_embd.weight"};
  if (pair.role == Role::head) return GgufPlace{"output.weight"};
  // As in model.layers.0.self_attn.q_proj.weight.
  const std::vector<std::string_view> parts = split(pair.name, ".");
  const std::string kind = last_part(module_of(pair.name));
  const auto* layer = std::ranges::find(kLayers, kind, &Renaming::first);
  if (parts.size() != 6 || parts[1] != "layers" || layer == std::end(kLayers)) {
    return bad_input(pair.tuned.place() + " has no name in GGUF", "Leave out --gguf.");
  }
  GgufPlace place{fmt::format("blk.{}.{}.weight", parts[2], layer->second)};
  if (gguf_architecture(base.family) == "llama" && (kind == "q_proj" || kind == "k_proj")) {
    place.heads = TRY(heads_of(base, pair, kind));
  }
  return place;
}

Matrix interleaved(Matrix matrix, std::size_t heads) {
  if (heads == 0) return matrix;
  const std::size_t size = matrix.rows / heads;
  Matrix reordered = Matrix::zeros(matrix.rows, matrix.columns);
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    const std::size_t within = row % size;
    const std::size_t source = row - within + within % 2 * (size / 2) + within / 2;
    std::ranges::copy(matrix.row(source), reordered.row(row).begin());
  }
  return reordered;
}

}  // namespace gputally::adapters
