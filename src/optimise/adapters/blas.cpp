#include "optimise/adapters/blas.h"

#include <algorithm>
#include <cstdlib>

#include "base/core/parallel.h"
#include "base/core/shared_library.h"

namespace gputally::adapters {
namespace {

constexpr int kRowMajor = 101;
constexpr int kAsItIs = 111;
constexpr int kTransposed = 112;

// Fixed, so that the result does not depend on the number of cores.
constexpr std::size_t kMostParts = 16;
constexpr std::size_t kLeastColumnsInPart = 256;

int as_int(std::size_t size) {
  return static_cast<int>(size);
}

// Room for LAPACK to work in blocks.
std::vector<float> workspace(const Matrix& matrix) {
  constexpr std::size_t kBlock = 64;
  return std::vector<float>(matrix.rows * (2 * matrix.rows + 4 * kBlock) + matrix.columns);
}

}  // namespace

void keep_blas_from_starting_threads() {
  setenv("OPENBLAS_NUM_THREADS", "1", 1);
}

Result<Blas> Blas::open() {
  SharedLibrary library("libopenblas.so.0");
  Blas blas;
  int (*threading)() = nullptr;
  void (*set_threads)(int) = nullptr;
  library.bind(blas.sgemm_, "cblas_sgemm");
  library.bind(blas.sgeqrf_, "sgeqrf_");
  library.bind(blas.sorgqr_, "sorgqr_");
  library.bind(blas.sgesvd_, "sgesvd_");
  library.bind(threading, "openblas_get_parallel");
  library.bind(set_threads, "openblas_set_num_threads");
  if (!library.fault().empty()) {
    return failure("cannot load OpenBLAS: " + library.fault(),
                   "Install it; on Debian the package is libopenblas0-pthread.");
  }
  set_threads(1);
  // The serial build has no locks, and would give wrong products to two threads.
  blas.thread_safe_ = threading() != 0;
  return blas;
}

Result<const Blas*> Blas::load() {
  static const Result<Blas> blas = open();
  if (!blas) return std::unexpected(blas.error());
  return &*blas;
}

void Blas::multiply(MatrixView first, MatrixView second, Turn turn, MatrixView product, float scale,
                    float keep) const {
  const std::size_t inner = turn == Turn::first ? first.rows : first.columns;
  const std::size_t parts = std::clamp<std::size_t>(product.columns / kLeastColumnsInPart, 1,
                                                    thread_safe_ ? kMostParts : 1);
  parallel_for(parts, [&](std::size_t part) {
    const std::size_t begin = product.columns * part / parts;
    const std::size_t end = product.columns * (part + 1) / parts;
    const MatrixView from =
        turn == Turn::second ? second.row_range(begin, end) : second.column_range(begin, end);
    const MatrixView to = product.column_range(begin, end);
    sgemm_(kRowMajor, turn == Turn::first ? kTransposed : kAsItIs,
           turn == Turn::second ? kTransposed : kAsItIs, as_int(to.rows), as_int(to.columns),
           as_int(inner), scale, first.values, as_int(first.stride), from.values,
           as_int(from.stride), keep, to.values, as_int(to.stride));
  });
}

// LAPACK takes our rows for its columns, so it sees a tall matrix.
void Blas::orthonormalise(Matrix& matrix) const {
  const int length = as_int(matrix.columns);
  const int count = as_int(matrix.rows);
  std::vector<float> reflections(matrix.rows);
  std::vector<float> work = workspace(matrix);
  const int room = as_int(work.size());
  // These two report only wrong arguments.
  int status = 0;
  float* values = matrix.values.data();
  sgeqrf_(&length, &count, values, &length, reflections.data(), work.data(), &room, &status);
  sorgqr_(&length, &count, &count, values, &length, reflections.data(), work.data(), &room,
          &status);
}

Result<Blas::Svd> Blas::svd(Matrix& matrix) const {
  const int length = as_int(matrix.columns);
  const int count = as_int(matrix.rows);
  Matrix mix = Matrix::zeros(matrix.rows, matrix.rows);
  std::vector<float> values(matrix.rows);
  std::vector<float> work = workspace(matrix);
  const int room = as_int(work.size());
  int status = 0;
  sgesvd_("O", "S", &length, &count, matrix.values.data(), &length, values.data(), nullptr, &length,
          mix.values.data(), &count, work.data(), &room, &status, 1, 1);
  if (status != 0) return failure("the SVD did not converge", "Please report this as a bug.");
  return Svd{mix.transposed(), std::move(values)};
}

}  // namespace gputally::adapters
