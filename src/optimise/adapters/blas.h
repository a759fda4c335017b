#pragma once

#include <cstdint>
#include <vector>

#include "base/core/error.h"
#include "optimise/adapters/matrix.h"

namespace gputally::adapters {

// Stops OpenBLAS from starting a thread for each core as it loads, which it also does when another
// library brings it in. Call it before the program has threads of its own.
void keep_blas_from_starting_threads();

// The part of OpenBLAS that we call. Products are divided among our own threads.
class Blas {
 public:
  // Linking it would slow every start of the program, so the first call loads it.
  static Result<const Blas*> load();

  enum class Turn : std::uint8_t { neither, first, second };
  // product = scale × first × second + keep × product, with `turn` naming the one to transpose.
  void multiply(MatrixView first, MatrixView second, Turn turn, MatrixView product, float scale = 1,
                float keep = 0) const;

  // Replaces the rows by orthonormal ones that span at least as much. No more rows than columns.
  void orthonormalise(Matrix& matrix) const;

  struct Svd {
    Matrix mix;                 // The matrix was mixᵀ × values × what its rows have become.
    std::vector<float> values;  // Falling.
  };
  // Replaces the rows by the right singular vectors. No more rows than columns.
  Result<Svd> svd(Matrix& matrix) const;

 private:
  static Result<Blas> open();

  void (*sgemm_)(int layout, int turn_a, int turn_b, int m, int n, int k, float alpha,
                 const float* a, int lda, const float* b, int ldb, float beta, float* c,
                 int ldc) = nullptr;
  // LAPACK's own names, since Debian's OpenBLAS leaves LAPACKE out.
  using Qr = void(const int* m, const int* n, float* a, const int* lda, float* tau, float* work,
                  const int* lwork, int* info);
  Qr* sgeqrf_ = nullptr;
  void (*sorgqr_)(const int* m, const int* n, const int* k, float* a, const int* lda,
                  const float* tau, float* work, const int* lwork, int* info) = nullptr;
  void (*sgesvd_)(const char* jobu, const char* jobvt, const int* m, const int* n, float* a,
                  const int* lda, float* s, float* u, const int* ldu, float* vt, const int* ldvt,
                  float* work, const int* lwork, int* info, std::size_t jobu_length,
                  std::size_t jobvt_length) = nullptr;
  bool thread_safe_ = false;
};

}  // namespace gputally::adapters
