#include <composer/kernels/optimizer_update.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include <ATen/Parallel.h>
#include <c10/util/SmallVector.h>

#include <composer/kernels/detail/optimizer_simd.h>

namespace composer::kernels {
namespace {

using detail::UpdateArrays;

// Threads share the work in blocks of whole cache lines. Less than a grain is not worth waking one.
constexpr int64_t block_size = 256;
constexpr int64_t grain_blocks = 128;

int64_t blocks_of(const UpdateArrays& arrays) {
  return (arrays.size + block_size - 1) / block_size;
}

bool is_float_array_like(const at::Tensor& tensor, const at::Tensor& model) {
  if (!tensor.is_cpu() || tensor.scalar_type() != at::kFloat || tensor.layout() != at::kStrided ||
      tensor.sizes() != model.sizes()) {
    return false;
  }
  for (int64_t dim = 0; dim < model.dim(); ++dim) {
    if (model.size(dim) > 1 && tensor.stride(dim) != model.stride(dim)) return false;
  }
  return true;
}

// Autograd notices by the version that a tensor which it saved has changed.
float* open_for_writing(const at::Tensor& tensor) {
  tensor.unsafeGetTensorImpl()->bump_version();
  return tensor.mutable_data_ptr<float>();
}

UpdateArrays arrays_of(const UpdateOperands& operands) {
  UpdateArrays arrays{.value = open_for_writing(*operands.value),
                      .gradient = operands.gradient->const_data_ptr<float>(),
                      .size = operands.value->numel()};
  for (size_t i = 0; i < operands.moments.size(); ++i) {
    arrays.moments.at(i) = open_for_writing(operands.moments[i]);
  }
  return arrays;
}

// Blocks are numbered through all the tensors.
void update_blocks(const UpdateRule& rule, std::span<const UpdateArrays> tensors, int64_t first,
                   int64_t last) {
  for (const UpdateArrays& arrays : tensors) {
    const int64_t begin = std::max<int64_t>(first * block_size, 0);
    const int64_t end = std::min(last * block_size, arrays.size);
    if (begin < end) detail::update_elements(rule, arrays, begin, end);
    first -= blocks_of(arrays);
    last -= blocks_of(arrays);
  }
}

}  // namespace

bool can_fuse(const UpdateOperands& operands) {
  const at::Tensor& value = *operands.value;
  const auto fits = [&](const at::Tensor& tensor) { return is_float_array_like(tensor, value); };
  return fits(value) && value.is_non_overlapping_and_dense() && fits(*operands.gradient) &&
         std::ranges::all_of(operands.moments, fits);
}

void fused_update(const UpdateRule& rule, std::span<const UpdateOperands> operands) {
  c10::SmallVector<UpdateArrays, 32> fused;
  std::vector<UpdateOperands> others;
  int64_t blocks = 0;
  for (const UpdateOperands& one : operands) {
    if (can_fuse(one)) {
      blocks += blocks_of(fused.emplace_back(arrays_of(one)));
    } else {
      others.push_back(one);
    }
  }
  at::parallel_for(0, blocks, grain_blocks,
                   [&](int64_t first, int64_t last) { update_blocks(rule, fused, first, last); });
  reference_update(rule, others);
}

}  // namespace composer::kernels
