#include <composer/kernels/detail/convolution_gpu.h>

#include <array>
#include <optional>
#include <tuple>

#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>
#include <torch/autograd.h>

#include <composer/kernels/detail/capsule.h>
#include <composer/kernels/detail/convolution_kernels.h>
#include <composer/kernels/detail/gpu_runtime.h>
#include <composer/kernels/detail/packed_tensors.h>

namespace composer::kernels::detail {
namespace {

using composer::detail::ConvolutionKernels;
using composer::detail::cuda_kernels;
using composer::detail::gpu_runtime;
using composer::detail::packed;
using composer::detail::uses_cuda_kernels;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr int64_t tile = ConvolutionKernels::tile_channels;
/// An estimate of where cuDNN's larger tiles begin to fill the GPU. It also keeps every offset
/// small.
constexpr int64_t most_multiplies = int64_t{1} << 30;

const ConvolutionKernels& gpu() { return *gpu_runtime().convolution_kernels; }

struct GpuConvolution : torch::autograd::Function<GpuConvolution> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const std::optional<at::Tensor>& bias,
                            const ConvolutionOptions& options) {
    context->save_for_backward({x, weight});
    context->saved_data["bias"] = bias.has_value();
    context->saved_data["options"] = to_capsule(options);
    return gpu().output(x, weight, bias.value_or(at::Tensor()), options);
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& x = saved[0];
    const at::Tensor& weight = saved[1];
    const at::Tensor dy = packed(gradients[0]);
    const auto options = from_capsule<ConvolutionOptions>(context->saved_data["options"]);
    const std::array wanted{context->needs_input_grad(0), context->needs_input_grad(1),
                            context->saved_data["bias"].toBool() && context->needs_input_grad(2)};

    variable_list results(4);
    // A backward pass that is itself differentiated needs operations that autograd knows.
    if (at::GradMode::is_enabled() || (wanted[0] && x.size(1) < tile)) {
      std::tie(results[0], results[1], results[2]) = at::convolution_backward(
          dy, x, weight, at::IntArrayRef(weight.size(0)), options.stride, options.padding,
          /*dilation=*/1, /*transposed=*/false, /*output_padding=*/{0}, /*groups=*/1, wanted);
      return results;
    }
    if (wanted[0]) results[0] = gpu().input_gradient(dy, x, weight, options);
    if (wanted[1] || wanted[2]) {
      std::tie(results[1], results[2]) = gpu().parameter_gradients(dy, x, weight, options);
    }
    if (!wanted[2]) results[2].reset();
    return results;
  }
};

}  // namespace

bool has_gpu_convolution(const at::Tensor& input, const at::Tensor& weight,
                         const ConvolutionOptions& options) {
  // These are untried on a real GPU, so they must be asked for.
  if (!cuda_kernels().value_or(false)) return false;
  if (!uses_cuda_kernels(input.device()) ||
      at::autocast::is_autocast_enabled(input.device().type())) {
    return false;
  }
  const auto is_narrow = [](int64_t channels) {
    return channels % tile == 0 && channels <= ConvolutionKernels::most_channels;
  };
  const int64_t inputs = weight.size(1) <= ConvolutionKernels::few_channels ? tile : weight.size(1);
  const int64_t size = weight.size(2);
  const int64_t pixels = input.numel() / input.size(1) / (options.stride * options.stride);
  return is_narrow(inputs) && is_narrow(weight.size(0)) && (size == 1 || size == 3) &&
         options.stride <= 2 && pixels * inputs * weight.size(0) * size * size <= most_multiplies &&
         at::globalContext().allowTF32CuDNN(at::Float32Op::CONV) &&
         gpu_runtime().kernel_architecture(input.device()) >=
             ConvolutionKernels::least_architecture;
}

at::Tensor gpu_convolution(const at::Tensor& input, const at::Tensor& weight,
                           const at::Tensor& bias, const ConvolutionOptions& options) {
  const bool needs_no_packing = input.size(1) < tile && input.is_non_overlapping_and_dense();
  return GpuConvolution::apply(needs_no_packing ? input : packed(input), packed(weight),
                               bias.defined() ? std::optional(bias) : std::nullopt, options);
}

}  // namespace composer::kernels::detail
