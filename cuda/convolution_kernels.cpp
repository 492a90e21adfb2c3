#include <composer/kernels/detail/convolution_kernels.h>

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include <composer/cuda/convolution_launch.h>
#include <composer/cuda/parts.h>
#include <composer/cuda/tensors.h>

namespace composer::cuda {
namespace {

using kernels::ConvolutionOptions;

Images images(const at::Tensor& x) {
  const auto size = [&](int dimension) { return static_cast<int>(x.size(dimension)); };
  // A dimension of one may have any stride.
  const auto stride = [&](int dimension) {
    return size(dimension) == 1 ? 0 : static_cast<int>(x.stride(dimension));
  };
  return {pointer<float>(x), size(0),   size(1),   size(2),  size(3),
          stride(0),         stride(1), stride(2), stride(3)};
}

Convolution describe(const at::Tensor& x, const at::Tensor& y, const at::Tensor& filters,
                     const at::Tensor& bias, const ConvolutionOptions& options) {
  return {.input = images(x),
          .output = images(y),
          .filters = pointer<float>(filters),
          .bias = pointer<float>(bias),
          .size = static_cast<int>(filters.size(2)),
          .stride = static_cast<int>(options.stride),
          .padding = static_cast<int>(options.padding)};
}

at::Tensor output(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                  const ConvolutionOptions& options) {
  const c10::cuda::CUDAGuard guard(x.device());
  const auto side = [&](int dimension) {
    return options.output_size(x.size(dimension), weight.size(2));
  };
  at::Tensor y = channels_last({x.size(0), weight.size(0), side(2), side(3)}, x);
  launch_output(describe(x, y, weight, bias, options), c10::cuda::getCurrentCUDAStream());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return y;
}

at::Tensor input_gradient(const at::Tensor& dy, const at::Tensor& x, const at::Tensor& weight,
                          const ConvolutionOptions& options) {
  const c10::cuda::CUDAGuard guard(x.device());
  at::Tensor dx = channels_last(x.sizes(), x);
  launch_input_gradient(describe(dx, dy, weight, {}, options), c10::cuda::getCurrentCUDAStream());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return dx;
}

std::pair<at::Tensor, at::Tensor> parameter_gradients(const at::Tensor& dy, const at::Tensor& x,
                                                      const at::Tensor& weight,
                                                      const ConvolutionOptions& options) {
  const c10::cuda::CUDAGuard guard(x.device());
  std::pair gradients(channels_last(weight.sizes(), weight), floats(weight.size(0), weight));
  const Convolution convolution = describe(x, dy, gradients.first, gradients.second, options);
  const FilterGrid grid(convolution, multiprocessors(x));
  const at::Tensor scratch = floats(grid.scratch_floats(), x);
  launch_parameter_gradients(convolution, grid, pointer<float>(scratch),
                             c10::cuda::getCurrentCUDAStream());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return gradients;
}

}  // namespace

void add_convolution_kernels(detail::GpuRuntime& runtime) {
  static constexpr detail::ConvolutionKernels kernels{output, input_gradient, parameter_gradients};
  runtime.convolution_kernels = &kernels;
}

}  // namespace composer::cuda
