#include <composer/kernels/detail/norm_kernels.h>

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include <composer/cuda/norm_launch.h>
#include <composer/cuda/parts.h>
#include <composer/cuda/tensors.h>
#include <composer/kernels/detail/packed_tensors.h>

namespace composer::cuda {
namespace {

NormGrid grid_of(const at::Tensor& x) {
  return {detail::float_type(x), x.numel() / x.size(1), static_cast<int>(x.size(1)),
          multiprocessors(x)};
}

template <class Entry>
at::Tensor for_each_channel(const at::Tensor& x) {
  return floats(x.size(1) * static_cast<int64_t>(sizeof(Entry) / sizeof(float)), x);
}

detail::Normalized forward(const at::Tensor& x, const kernels::BatchNormArguments& arguments) {
  const c10::cuda::CUDAGuard guard(x.device());
  const NormGrid grid = grid_of(x);
  const at::Tensor sums = floats(grid.sum_floats(), x);
  detail::Normalized result{channels_last(x.sizes(), x), {for_each_channel<Coefficients>(x)}};
  if (arguments.training && arguments.relu) {
    result.memo.passed = at::empty({grid.passed_bytes()}, x.options().dtype(at::kByte));
  }
  launch(grid,
         NormForward{.x = pointer(x),
                     .residual = pointer(arguments.residual),
                     .weight = pointer<float>(arguments.weight),
                     .bias = pointer<float>(arguments.bias),
                     .running_mean = pointer<float>(arguments.running_mean),
                     .running_var = pointer<float>(arguments.running_var),
                     .training = arguments.training,
                     .relu = arguments.relu,
                     .momentum = static_cast<float>(arguments.momentum),
                     .eps = static_cast<float>(arguments.eps),
                     .sums = pointer<float>(sums),
                     .coefficients = pointer<Coefficients>(result.memo.coefficients),
                     .passed = pointer<uint8_t>(result.memo.passed),
                     .y = pointer(result.output)},
         c10::cuda::getCurrentCUDAStream());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return result;
}

detail::NormGradients backward(const at::Tensor& dy, const at::Tensor& x,
                               const detail::NormMemo& memo, bool has_residual) {
  const c10::cuda::CUDAGuard guard(x.device());
  const NormGrid grid = grid_of(x);
  const at::Tensor sums = floats(grid.sum_floats(), x);
  const at::Tensor corrections = for_each_channel<Correction>(x);
  const at::Tensor cut =
      has_residual && memo.passed.defined() ? channels_last(x.sizes(), x) : at::Tensor();
  detail::NormGradients result{channels_last(x.sizes(), x), floats(x.size(1), x),
                               floats(x.size(1), x)};
  if (has_residual) result.residual = cut.defined() ? cut : dy;
  launch(grid,
         NormBackward{.dy = pointer(dy),
                      .x = pointer(x),
                      .coefficients = pointer<Coefficients>(memo.coefficients),
                      .passed = pointer<uint8_t>(memo.passed),
                      .sums = pointer<float>(sums),
                      .corrections = pointer<Correction>(corrections),
                      .dx = pointer(result.input),
                      .d_weight = pointer<float>(result.weight),
                      .d_bias = pointer<float>(result.bias),
                      .cut = pointer(cut)},
         c10::cuda::getCurrentCUDAStream());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return result;
}

}  // namespace

void add_norm_kernels(detail::GpuRuntime& runtime) {
  static constexpr detail::NormKernels kernels{forward, backward};
  runtime.norm_kernels = &kernels;
}

}  // namespace composer::cuda
