#include "optimise/adapters/weight_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/core/spelling.h"
#include "base/render/numbers.h"
#include "optimise/adapters/adapter.h"
#include "optimise/adapters/blas.h"
#include "optimise/adapters/writer.h"

namespace gputally::adapters {
namespace {

constexpr std::size_t kMostNames = 2;
// Extraction estimates what is measured here, and an adapter on its very limit must still pass.
constexpr double kMeasuredMargin = 1.01 * kFloorMargin;

double norm_of(MatrixView matrix) {
  double squares = 0;
  const std::size_t count = matrix.rows * matrix.columns;
#pragma omp simd reduction(+ : squares)
  for (std::size_t index = 0; index < count; ++index) {
    squares += double{matrix.values[index]} * matrix.values[index];
  }
  return std::sqrt(squares);
}

Result<Matrix> matrix_of(const tensors::Tensor& tensor) {
  return Matrix{tensor.shape[0], tensor.shape[1], TRY(tensor.values())};
}

Result<void> take_away(const Adapter::Module& module, bool input_first, MatrixView change) {
  Matrix a = TRY(matrix_of(module.a));
  Matrix b = TRY(matrix_of(module.b)).transposed();
  TRY(Blas::load())
      ->multiply((input_first ? a : b).view(), (input_first ? b : a).view(), Blas::Turn::first,
                 change, static_cast<float>(-module.scale), 1);
  return {};
}

class Checker {
 public:
  Checker(const Model& base, const Adapter& adapter) : base_(base), adapter_(adapter) {}

  Result<WeightCheck::Tensor> measure(const Pair& pair) {
    WeightCheck::Tensor result{.name = pair.name};
    const auto whole = adapter_.whole.find(pair.name);
    const tensors::Tensor& start = whole == adapter_.whole.end() ? pair.base : whole->second;
    const auto module = adapter_.modules.find(pair.name);
    const bool adapted = module != adapter_.modules.end();
    if (start.shape != pair.tuned.shape || (adapted && !pair.same_shape())) return result;
    if (start.type_name != pair.tuned.type_name && !(start.type() && pair.tuned.type())) {
      return result;
    }

    const MatrixView held = adapted ? scratch_.hold(start.shape[0], start.shape[1]) : MatrixView();
    const Difference difference = TRY(subtract(start, pair.tuned, held));
    result.residual = difference.change;
    if (whole == adapter_.whole.end()) {
      result.change = difference.change;
    } else if (pair.same_shape()) {
      result.change = TRY(subtract(pair.base, pair.tuned)).change;
    }
    // A tensor that no LoRA was merged into has not been rounded again.
    if (!adapted) return result;
    if (difference.change == 0) std::fill_n(held.values, held.rows * held.columns, 0.0F);
    TRY(take_away(module->second, Adapter::is_input_first(base_, pair.name), held));
    result.residual = norm_of(held);
    result.noise_floor = difference.noise_floor();
    return result;
  }

 private:
  const Model& base_;
  const Adapter& adapter_;
  Scratch scratch_;
};

// A checkpoint with a tied head lists it only as the embedding, and an adapter treats it apart.
void add_tied_head(std::vector<Pair>& pairs) {
  const auto embedding = std::ranges::find(pairs, Role::embedding, &Pair::role);
  if (embedding == pairs.end() || std::ranges::count(pairs, Role::head, &Pair::role) > 0) return;
  pairs.push_back({"lm_head.weight", Role::head, embedding->base, embedding->tuned, true});
}

void conclude(WeightCheck& check, double most_residual) {
  std::vector<std::string> failed;
  bool resized = false;
  for (WeightCheck::Tensor& tensor : check.tensors) {
    const double allowed =
        std::max(kMeasuredMargin * tensor.noise_floor, most_residual * tensor.change.value_or(0));
    tensor.passed = tensor.residual && *tensor.residual <= allowed;
    if (!tensor.passed) failed.push_back(tensor.name);
    resized = resized || !tensor.change;
    check.change = std::hypot(check.change, tensor.change.value_or(0));
    check.residual = std::hypot(check.residual, tensor.residual.value_or(0));
    check.noise_floor = std::hypot(check.noise_floor, tensor.noise_floor);
  }
  if (!failed.empty()) {
    check.faults.push_back(fmt::format("Base plus adapter misses the fine-tune in {}: {}.",
                                       render::counted(std::ssize(failed), "tensor"),
                                       list_names(failed, kMostNames)));
  } else if (check.change == 0 && !resized) {
    check.faults.emplace_back("The fine-tune has the base's weights, so nothing was checked.");
  } else if (check.residual > std::max(kMostResidualShare, most_residual) * check.change) {
    check.faults.emplace_back(
        "The bare base is nearly as close to the fine-tune as the adapter is.");
  }
}

}  // namespace

Result<WeightCheck> check_weights(const WeightRequest& request) {
  const Model base = TRY(Model::open(request.base));
  const Model tuned = TRY(Model::open(request.tuned));
  std::vector<Pair> pairs = TRY(pair_up(base, tuned));
  add_tied_head(pairs);
  const Adapter adapter = TRY(Adapter::open(request.adapter));
  if (adapter.bytes == 0) {
    return bad_input((request.adapter / kWeightsFile).string() + ": is missing", "Copy it there.");
  }
  for (const Feature feature : {Feature::other_method, Feature::dora}) {
    if (!adapter.features.contains(feature)) continue;
    return bad_input(fmt::format("{}: the weights of an adapter with {} cannot be checked",
                                 (request.adapter / kConfigFile).string(), words_for(feature)),
                     "Check its behaviour, with --tuned-url and --adapter-url.");
  }

  WeightCheck check{.notes = adapter.warnings};
  for (const SettingChange& change : TRY(changed_settings(base, tuned))) {
    check.notes.push_back(change.words);
  }
  if (!adapter.untargeted.empty()) {
    check.faults.push_back(fmt::format("{} leaves out {}, so PEFT would not apply all of it.",
                                       kConfigFile, list_names(adapter.untargeted, kMostNames)));
  }
  Adapter fitting = adapter;
  if (const std::vector<std::string> strays = adapter.strays(base); !strays.empty()) {
    check.faults.push_back(
        fmt::format("The base has nothing that fits {}, and an engine may load "
                    "such tensors and do nothing with them.",
                    list_names(strays, kMostNames)));
    std::erase_if(fitting.modules, [&](const auto& named) {
      return std::ranges::count(strays, named.second.a.name) > 0;
    });
  }
  Checker checker(base, fitting);
  double done_bytes = 0;
  for (const Pair& pair : pairs) {
    request.progress(std::min(1.0, done_bytes / static_cast<double>(1 + tuned.bytes())), pair.name);
    check.tensors.push_back(TRY(checker.measure(pair)));
    done_bytes += static_cast<double>(pair.tuned.bytes);
  }
  conclude(check, request.most_residual);
  return check;
}

}  // namespace gputally::adapters
