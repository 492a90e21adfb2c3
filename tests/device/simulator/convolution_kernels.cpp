// Stands in for the convolution's CUDA kernels with ATen's operators, and checks their needs.
#include <composer/kernels/detail/convolution_kernels.h>

#include <ATen/ATen.h>

#include <composer/kernels/detail/packed_tensors.h>

#include <tests/device/simulator/simulator.h>

namespace composer::test::simulator {
namespace {

using kernels::ConvolutionOptions;

constexpr auto image_layout = at::MemoryFormat::ChannelsLast;

/// In float64, where oneDNN is not used.
at::Tensor loaded_operand(const at::Tensor& x, bool is_input = false) {
  const bool any_layout = is_input && x.size(1) <= detail::ConvolutionKernels::few_channels;
  TORCH_CHECK(any_layout ? x.is_non_overlapping_and_dense() : detail::packed(x).is_same(x),
              "misaligned address");
  return x.to(at::kDouble);
}

at::Tensor stored_result(const at::Tensor& x) {
  return x.to(at::kFloat, false, false, image_layout);
}

auto gradients(const at::Tensor& dy, const at::Tensor& x, const at::Tensor& weight,
               const ConvolutionOptions& options) {
  return at::convolution_backward(loaded_operand(dy), loaded_operand(x, true),
                                  loaded_operand(weight), at::IntArrayRef(weight.size(0)),
                                  options.stride, options.padding, 1, false, {0}, 1,
                                  {true, true, true});
}

at::Tensor output(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                  const ConvolutionOptions& options) {
  return stored_result(at::conv2d(loaded_operand(x, true), loaded_operand(weight),
                                  bias.defined() ? bias.to(at::kDouble) : bias, options.stride,
                                  options.padding));
}

at::Tensor input_gradient(const at::Tensor& dy, const at::Tensor& x, const at::Tensor& weight,
                          const ConvolutionOptions& options) {
  TORCH_CHECK(x.size(1) % detail::ConvolutionKernels::tile_channels == 0, "illegal memory access");
  return stored_result(std::get<0>(gradients(dy, x, weight, options)));
}

std::pair<at::Tensor, at::Tensor> parameter_gradients(const at::Tensor& dy, const at::Tensor& x,
                                                      const at::Tensor& weight,
                                                      const ConvolutionOptions& options) {
  const auto [of_input, of_weight, of_bias] = gradients(dy, x, weight, options);
  return {stored_result(of_weight), of_bias.to(at::kFloat)};
}

}  // namespace

void add_convolution_kernels(detail::GpuRuntime& runtime) {
  static constexpr detail::ConvolutionKernels kernels{output, input_gradient, parameter_gradients};
  runtime.convolution_kernels = &kernels;
}

}  // namespace composer::test::simulator
