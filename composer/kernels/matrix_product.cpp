#include <composer/kernels/matrix_product.h>

#include <algorithm>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <composer/base/detail/divide_up.h>
#include <composer/kernels/detail/large_product.h>
#include <composer/kernels/detail/tensor_matrices.h>

namespace composer::kernels {
namespace {

using composer::detail::divide_up;
using detail::source_matrix;

constexpr int64_t most_streamed_rows = 16;
constexpr int64_t least_side = 32;
constexpr int64_t least_multiplies_per_thread = 1 << 18;
/// Threads divide the result at multiples of these, which are whole tiles.
constexpr int64_t row_step = 6;
constexpr int64_t column_step = 64;

bool blas_is_tuned_for_this_cpu() {
#ifdef __x86_64__
  return !__builtin_cpu_is("amd");
#else
  return true;
#endif
}

bool is_plain_matrix(const at::Tensor& x) {
  return x.is_cpu() && x.scalar_type() == at::kFloat && x.dim() == 2 &&
         x.layout() == at::kStrided && (x.stride(0) == 1 || x.stride(1) == 1);
}

bool is_streamed(const at::Tensor& left) {
  return left.size(0) <= most_streamed_rows && left.stride(1) == 1;
}

/// How many bands of rows the threads take. Squarer parts have less to pack.
int64_t bands_for(const detail::LargeProduct& p, int64_t threads) {
  const auto sides = [&](int64_t bands) {
    return (p.rows / bands) + (p.columns * bands / threads);
  };
  int64_t best = 1;
  for (int64_t bands = 2; bands <= threads; ++bands) {
    if (threads % bands == 0 && sides(bands) <= sides(best)) best = bands;
  }
  return best;
}

void multiply_on_threads(const detail::LargeProduct& p, bool streamed) {
  const int64_t threads = std::clamp<int64_t>(
      p.rows * p.columns * p.depth / least_multiplies_per_thread, 1, at::get_num_threads());
  const int64_t bands = streamed ? 1 : bands_for(p, threads);
  const int64_t rows = divide_up(p.rows, bands * row_step) * row_step;
  const int64_t columns = divide_up(p.columns, threads / bands * column_step) * column_step;
  at::parallel_for(0, threads, 1, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      const int64_t row = part % bands * rows;
      const int64_t column = part / bands * columns;
      if (row >= p.rows || column >= p.columns) continue;
      (streamed ? detail::multiply_streamed : detail::multiply_packed)(
          {p.left.from(row, 0), p.right.from(0, column), p.result.from(row, column),
           p.start.from(row, column), std::min(rows, p.rows - row),
           std::min(columns, p.columns - column), p.depth});
    }
  });
}

}  // namespace

bool has_faster_product(const at::Tensor& left, const at::Tensor& right) {
  return is_plain_matrix(left) && is_plain_matrix(right) && left.size(1) == right.size(0) &&
         left.size(0) > 0 && std::ranges::min(right.sizes()) >= least_side &&
         (is_streamed(left) || !blas_is_tuned_for_this_cpu());
}

void matrix_product(const at::Tensor& left, const at::Tensor& right, const at::Tensor& start,
                    at::Tensor& result) {
  const at::NoGradGuard no_grad;
  if (has_faster_product(left, right)) {
    simd_matrix_product(left, right, start, result);
  } else if (start.defined()) {
    at::addmm_out(result, start, left, right);
  } else {
    at::mm_out(result, left, right);
  }
}

void simd_matrix_product(const at::Tensor& left, const at::Tensor& right, const at::Tensor& start,
                         at::Tensor& result) {
  const at::Tensor dense_start = start.defined() ? start.contiguous() : start;
  multiply_on_threads({source_matrix(left),
                       source_matrix(right),
                       {result.mutable_data_ptr<float>(), result.size(1), 1},
                       source_matrix(dense_start),
                       left.size(0),
                       right.size(1),
                       left.size(1)},
                      is_streamed(left));
}

at::Tensor matrix_product(const at::Tensor& left, const at::Tensor& right,
                          const at::Tensor& start) {
  at::Tensor result = at::empty({left.size(0), right.size(1)}, left.options());
  matrix_product(left, right, start, result);
  return result;
}

}  // namespace composer::kernels
