#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace gputally::adapters {

// Someone else's values, row after row.
struct MatrixView {
  float* values = nullptr;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t stride = 0;  // From one row to the next.

  [[nodiscard]] MatrixView row_range(std::size_t first, std::size_t end) const {
    return {values + first * stride, end - first, columns, stride};
  }
  [[nodiscard]] MatrixView column_range(std::size_t first, std::size_t end) const {
    return {values + first, rows, end - first, stride};
  }
};

struct Matrix {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::vector<float> values;

  static Matrix zeros(std::size_t rows, std::size_t columns) {
    return {rows, columns, std::vector<float>(rows * columns)};
  }

  [[nodiscard]] MatrixView view() { return {values.data(), rows, columns, columns}; }
  [[nodiscard]] std::span<float> row(std::size_t index) {
    return std::span(values).subspan(index * columns, columns);
  }

  // Drops the last rows, or adds rows of zeros.
  void resize_rows(std::size_t count) {
    rows = count;
    values.resize(rows * columns);
  }

  [[nodiscard]] Matrix transposed() const {
    Matrix turned = zeros(columns, rows);
    for (std::size_t down = 0; down < rows; ++down) {
      for (std::size_t across = 0; across < columns; ++across) {
        turned.values[across * rows + down] = values[down * columns + across];
      }
    }
    return turned;
  }
};

// A matrix as the sum over k of left's row k, stood upright, times right's row k.
struct Factors {
  Matrix left;
  Matrix right;
};

}  // namespace gputally::adapters
