#include "optimise/adapters/difference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "base/core/parallel.h"
#include "io/tensors/digest.h"
#include "io/tensors/vectorised.h"

namespace gputally::adapters {
namespace {

using tensors::FloatType;
using tensors::Tensor;

// A block of both tensors, stored and widened, stays in a core's own cache.
// Digests depend on these two.
constexpr std::size_t kBlockValues = 1U << 15U;
constexpr std::size_t kMostParts = 16;

// A tensor as rows, in blocks of whole rows. What is not a matrix has rows of a block's length.
struct Layout {
  std::size_t values = 0;
  std::size_t columns = kBlockValues;
  std::size_t block = kBlockValues;

  explicit Layout(const Tensor& tensor)
      : values(tensor.type() ? tensors::count_of(tensor.shape) : tensor.bytes) {
    if (tensor.shape.size() != 2 || !tensor.type() || values == 0) return;
    columns = tensor.shape[1];
    block = std::max<std::size_t>(kBlockValues / columns, 1) * columns;
  }

  [[nodiscard]] std::size_t blocks() const { return (values + block - 1) / block; }
};

// Sums of squares. `steps` are of the power of two below each tuned value, which sets its rounding.
struct Sums {
  double change = 0;
  double base = 0;
  double tuned = 0;
  double steps = 0;
  std::uint32_t bits_used = 0;
  std::uint32_t base_bits_used = 0;
};

GPUTALLY_VECTORISED Sums subtract_row(const float* base, const float* tuned, float* change,
                                      float* column_steps, std::size_t count) {
  constexpr std::uint32_t kExponent = 0x7f800000;
  float changes = 0;
  float bases = 0;
  float tuneds = 0;
  float steps = 0;
  std::uint32_t bits_used = 0;
  std::uint32_t base_bits = 0;
#pragma omp simd reduction(+ : changes, bases, tuneds, steps) reduction(| : bits_used, base_bits)
  for (std::size_t index = 0; index < count; ++index) {
    const auto bits = std::bit_cast<std::uint32_t>(tuned[index]);
    const auto step = std::bit_cast<float>(bits & kExponent);
    const float delta = tuned[index] - base[index];
    changes += delta * delta;
    bases += base[index] * base[index];
    tuneds += tuned[index] * tuned[index];
    steps += step * step;
    bits_used |= bits;
    base_bits |= std::bit_cast<std::uint32_t>(base[index]);
    column_steps[index] += step * step;
    change[index] = delta;
  }
  return {changes, bases, tuneds, steps, bits_used, base_bits};
}

// One tensor's block, stored and widened.
struct Block {
  std::string bytes;
  std::vector<float> values;
  std::string digests;  // Of every block so far.

  Result<void> read(const Tensor& tensor, std::size_t first, std::size_t count) {
    const std::size_t size = tensor.type() ? size_of(*tensor.type()) : 1;
    bytes.resize(count * size);
    TRY(tensor.file->read(tensor.offset + first * size, bytes));
    digests += tensors::digest_of(bytes);
    if (!tensor.type()) return {};
    values.resize(count);
    widen(*tensor.type(), bytes.data(), values);
    return {};
  }
};

// What one thread found in its run of blocks.
struct Part {
  Sums sums;
  double heaviest_row = 0;
  std::vector<float> column_steps;
  std::vector<std::size_t> equal_blocks;
  std::string base_digests;
  std::string tuned_digests;
};

void add(Sums& total, const Sums& more) {
  total.change += more.change;
  total.base += more.base;
  total.tuned += more.tuned;
  total.steps += more.steps;
  total.bits_used |= more.bits_used;
  total.base_bits_used |= more.base_bits_used;
}

class Subtraction {
 public:
  Subtraction(const Tensor& base, const Tensor& tuned, float* into)
      : base_(base), tuned_(tuned), layout_(base), into_(into) {}

  Result<Part> run(std::size_t first_block, std::size_t end_block) {
    Part part{.column_steps = std::vector<float>(std::min(layout_.columns, layout_.values))};
    for (std::size_t block = first_block; block < end_block; ++block) {
      const std::size_t first = block * layout_.block;
      const std::size_t count = std::min(layout_.block, layout_.values - first);
      TRY(old_.read(base_, first, count));
      TRY(new_.read(tuned_, first, count));
      const bool equal = is_equal();
      if (equal) part.equal_blocks.push_back(block);
      if (base_.type()) {
        add_rows(part, equal, first);
      } else if (!equal) {
        // Whole numbers have no size of change, so their blocks are counted.
        part.sums.change += 1;
      }
    }
    part.base_digests = std::move(old_.digests);
    part.tuned_digests = std::move(new_.digests);
    return part;
  }

 private:
  // A model may be loaded in one type and saved in another, and that is no change.
  [[nodiscard]] bool is_equal() const {
    if (base_.type() == tuned_.type() && old_.bytes == new_.bytes) return true;
    if (!base_.type()) return false;
    constexpr std::size_t kGlance = 64;
    constexpr FloatType kLoadedAs[] = {FloatType::f32, FloatType::bf16, FloatType::f16};
    const std::size_t count = old_.values.size();
    return std::ranges::any_of(kLoadedAs, [&](FloatType type) {
      return starts_as_cast(type, std::min(kGlance, count)) && starts_as_cast(type, count);
    });
  }

  [[nodiscard]] bool starts_as_cast(FloatType through, std::size_t count) const {
    std::vector<float> loaded(count);
    widen(through, narrowed(through, std::span(old_.values).first(count)).data(), loaded);
    return new_.bytes.starts_with(narrowed(*tuned_.type(), loaded));
  }

  void add_rows(Part& part, bool equal, std::size_t first) {
    const std::size_t count = old_.values.size();
    // Equal blocks are summed too, since that is how NaN is found.
    const bool kept = into_ != nullptr && !equal;
    unkept_.resize(part.column_steps.size());
    unkept_steps_.resize(part.column_steps.size());
    float* column_steps = equal ? unkept_steps_.data() : part.column_steps.data();
    for (std::size_t at = 0; at < count; at += layout_.columns) {
      Sums row = subtract_row(&old_.values[at], &new_.values[at],
                              kept ? into_ + first + at : unkept_.data(), column_steps,
                              std::min(layout_.columns, count - at));
      if (equal) row.change = 0;
      // A row that nothing touched was not rounded, and must not excuse changes in the others.
      if (row.change == 0) row.steps = 0;
      part.heaviest_row = std::max(part.heaviest_row, row.steps);
      add(part.sums, row);
    }
  }

  const Tensor& base_;
  const Tensor& tuned_;
  Layout layout_;
  float* into_;
  Block old_;
  Block new_;
  std::vector<float> unkept_;
  std::vector<float> unkept_steps_;
};

// The root mean square error of rounding a value from 1 to 2. It goes by the bits in use and not by
// the type, since a model merged in bf16 may have been saved as f32.
double rounding_error(std::uint32_t bits_used) {
  const int unused = std::countr_zero(bits_used);
  double step = 0x1p-23;
  if (unused >= 13) step = 0x1p-10;
  if (unused >= 16) step = 0x1p-7;
  return step / std::sqrt(12.0);
}

// A finer base was most likely cast when it was loaded, and then rounded again by the merge.
double merging_error(const Sums& sums) {
  const double once = rounding_error(sums.bits_used);
  return rounding_error(sums.base_bits_used) < once ? std::numbers::sqrt2 * once : once;
}

// Each of the two is rounded by 0.17% in bf16. This is a tenth more than their sum, to be safe.
double factor_error(const Tensor& tuned) {
  constexpr double kInBf16 = 0.0026;
  if (tuned.type() == FloatType::f32) return 0;
  return tuned.type() == FloatType::f16 ? kInBf16 / 8 : kInBf16;
}

Result<void> check_finite(double sum, const Tensor& tensor) {
  if (std::isfinite(sum)) return {};
  return bad_input(tensor.place() + " holds NaN, infinity or a number too large for a weight",
                   "Training diverged or the file is damaged: use another checkpoint.");
}

std::string digest_from(const Tensor& tensor, const std::string& block_digests) {
  return tensors::digest_of(tensor.type_name + tensors::shape_text(tensor.shape) + block_digests);
}

}  // namespace

double Difference::noise_floor() const {
  constexpr double kAdapterPrecision = 0x1p-8;
  return std::hypot(rounding, kAdapterPrecision * change);
}

MatrixView Scratch::hold(std::size_t rows, std::size_t columns) {
  if (rows * columns > size_) {
    values_.reset();
    size_ = rows * columns;
    values_ = std::make_unique_for_overwrite<float[]>(size_);
  }
  return {values_.get(), rows, columns, columns};
}

Result<Difference> subtract(const Tensor& base, const Tensor& tuned, MatrixView into) {
  const Layout layout(base);
  std::vector<Part> parts(std::min(layout.blocks(), kMostParts));
  TRY(try_parallel_for(parts.size(), [&](std::size_t index) -> Result<void> {
    parts[index] = TRY(Subtraction(base, tuned, into.values)
                           .run(layout.blocks() * index / parts.size(),
                                layout.blocks() * (index + 1) / parts.size()));
    return {};
  }));

  Part all{.column_steps = {0}};
  for (const Part& part : parts) {
    add(all.sums, part.sums);
    all.heaviest_row = std::max(all.heaviest_row, part.heaviest_row);
    all.column_steps.resize(part.column_steps.size());
    std::ranges::transform(all.column_steps, part.column_steps, all.column_steps.begin(),
                           std::plus<>());
    all.equal_blocks.insert(all.equal_blocks.end(), part.equal_blocks.begin(),
                            part.equal_blocks.end());
    all.base_digests += part.base_digests;
    all.tuned_digests += part.tuned_digests;
  }
  TRY(check_finite(all.sums.base, base));
  TRY(check_finite(all.sums.tuned + all.sums.change, tuned));
  if (into.values != nullptr && all.sums.change > 0) {
    for (const std::size_t block : all.equal_blocks) {
      const std::size_t first = block * layout.block;
      std::fill_n(into.values + first, std::min(layout.block, layout.values - first), 0.0F);
    }
  }
  // Independent noise peaks near the length of its heaviest row plus that of its heaviest column.
  const double peak = std::sqrt(all.heaviest_row) + std::sqrt(std::ranges::max(all.column_steps));
  const double error = merging_error(all.sums);
  return Difference{.change = std::sqrt(all.sums.change),
                    .base_size = std::sqrt(all.sums.base),
                    .tuned_size = std::sqrt(all.sums.tuned),
                    .rounding = error * std::sqrt(all.sums.steps),
                    .rounding_peak = error * peak,
                    .factor_error = factor_error(tuned),
                    .base_digest = digest_from(base, all.base_digests),
                    .tuned_digest = digest_from(tuned, all.tuned_digests)};
}

Result<std::string> digest_of(const Tensor& tensor) {
  return TRY(subtract(tensor, tensor)).base_digest;
}

}  // namespace gputally::adapters
