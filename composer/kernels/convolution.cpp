#include <composer/kernels/convolution.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>
#include <torch/autograd.h>
#include <torch/csrc/autograd/graph_task.h>

#include <composer/kernels/detail/blocked_convolution.h>
#include <composer/kernels/detail/capsule.h>
#include <composer/kernels/detail/convolution_gpu.h>
#include <composer/kernels/detail/direct_convolution.h>
#include <composer/kernels/detail/finish.h>
#include <composer/kernels/detail/panels.h>
#include <composer/kernels/detail/remake.h>
#include <composer/kernels/detail/tensor_images.h>

namespace composer::kernels {
namespace {

namespace blocked = detail::blocked;
namespace direct = detail::direct;
using detail::channels_last;
using detail::Finish;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// With fewer output pixels in a batch, packing or transforming the weights does not pay.
constexpr int64_t least_pixels = 128;

bool is_direct(const at::Tensor& x) { return x.size(1) < detail::panel_width; }

at::Tensor laid_out(const at::Tensor& x) { return is_direct(x) ? x : x.contiguous(channels_last); }

at::Tensor empty_output(const at::Tensor& x, const at::Tensor& weight,
                        const ConvolutionOptions& options) {
  const auto side = [&](int dimension) {
    return options.output_size(x.size(dimension), weight.size(2));
  };
  return at::empty({x.size(0), weight.size(0), side(2), side(3)}, x.options(), channels_last);
}

/// Returns `y`, or a tensor of ATen's in its place.
at::Tensor output(const at::Tensor& x, const at::Tensor& weight, const ConvolutionOptions& options,
                  const Finish& finish, at::Tensor y) {
  if (is_direct(x)) {
    direct::compute_output(x, weight, options, finish, y);
  } else if (blocked::has_all_passes(y, weight.size(2), options)) {
    blocked::compute_output(x, weight, options, finish, y);
  } else {
    y.reset();
    y = at::conv2d(x, weight, {}, options.stride, options.padding).contiguous(channels_last);
    finish.apply(y, y);
  }
  return y;
}

/// Kept in place of an input that can be made again.
struct InputRecipe {
  detail::Remake remake;
  torch::autograd::Edge history;
  at::DimVector shape;
};

at::Tensor remake_input(AutogradContext& context) {
  const auto recipe = detail::from_capsule<InputRecipe>(context.saved_data["input"]);
  if (!torch::autograd::get_current_graph_task_keep_graph()) context.saved_data.erase("input");
  // The input's own gradient needs only its shape.
  if (!context.needs_input_grad(1) && !at::GradMode::is_enabled()) {
    return at::empty(recipe.shape, at::kFloat, channels_last);
  }
  at::Tensor x = (*recipe.remake)();
  torch::autograd::impl::set_gradient_edge(x, recipe.history);
  return x;
}

struct CpuConvolution : torch::autograd::Function<CpuConvolution> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const std::optional<at::Tensor>& bias,
                            const ConvolutionOptions& options, bool relu) {
    at::Tensor y =
        output(x, weight, options, Finish(weight.size(0), bias.value_or(at::Tensor()), relu),
               empty_output(x, weight, options));
    const detail::Remake remake = detail::remake_of(x);
    if (remake) {
      context->saved_data["input"] = detail::to_capsule(
          InputRecipe{remake, torch::autograd::impl::gradient_edge(x), at::DimVector(x.sizes())});
    }
    context->save_for_backward({remake ? at::Tensor() : x, weight, relu ? y : at::Tensor()});
    context->saved_data["bias"] = bias.has_value();
    context->saved_data["options"] = detail::to_capsule(options);
    return y;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor x = saved[0].defined() ? laid_out(saved[0]) : remake_input(*context);
    const at::Tensor weight = saved[1].contiguous(channels_last);
    const int64_t size = weight.size(2);
    const auto options = detail::from_capsule<ConvolutionOptions>(context->saved_data["options"]);
    const bool of_bias = context->saved_data["bias"].toBool() && context->needs_input_grad(2);
    const auto unfinished = detail::finish_gradients(gradients[0], saved[2], of_bias);
    const at::Tensor dy = unfinished.product.contiguous(channels_last);
    const auto from_aten = [&](std::array<bool, 3> wanted) {
      return at::convolution_backward(dy, x, weight, std::nullopt, options.stride, options.padding,
                                      /*dilation=*/1, /*transposed=*/false, /*output_padding=*/{0},
                                      /*groups=*/1, wanted);
    };
    // A backward pass that is itself differentiated needs operations that autograd knows.
    const bool is_recorded = at::GradMode::is_enabled();

    variable_list results{{}, {}, unfinished.bias, {}, {}};
    if (context->needs_input_grad(0)) {
      results[0] = is_recorded || is_direct(x) || !blocked::has_all_passes(dy, size, options)
                       ? std::get<0>(from_aten({true, false, false}))
                       : blocked::input_gradient(x, dy, weight, options);
    }
    if (context->needs_input_grad(1)) {
      const auto ours = is_direct(x) ? direct::weight_gradient : blocked::weight_gradient;
      results[1] =
          is_recorded ? std::get<1>(from_aten({false, true, false})) : ours(x, dy, size, options);
    }
    return results;
  }
};

/// What the kernels of both kinds of device need.
bool is_simple(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
               const ConvolutionOptions& options) {
  const auto is_float = [&](const at::Tensor& tensor, int64_t rank) {
    return tensor.device() == x.device() && tensor.scalar_type() == at::kFloat &&
           tensor.dim() == rank && tensor.layout() == at::kStrided && tensor.numel() > 0;
  };
  if (!is_float(x, 4) || !is_float(weight, 4) || !weight.is_contiguous(channels_last)) return false;
  const int64_t size = weight.size(2);
  const bool has_simple_windows = weight.size(3) == size && options.dilation == 1 &&
                                  options.stride >= 1 && options.padding >= 0 &&
                                  options.padding < size &&
                                  std::min(x.size(2), x.size(3)) + (2 * options.padding) >= size;
  return has_simple_windows && options.groups == 1 && weight.size(1) == x.size(1) &&
         (!bias.defined() ||
          (is_float(bias, 1) && bias.is_contiguous() && bias.size(0) == weight.size(0)));
}

bool fits_cpu_kernels(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                      const ConvolutionOptions& options) {
  if (!x.is_cpu() || !is_simple(x, weight, bias, options)) return false;
  const auto outputs = [&](int dimension) {
    return options.output_size(x.size(dimension), weight.size(2));
  };
  const bool is_blocked =
      x.size(1) % detail::panel_width == 0 && weight.size(2) <= blocked::largest_kernel;
  return (is_blocked || is_direct(x)) && weight.size(0) % detail::panel_width == 0 &&
         x.size(0) * outputs(2) * outputs(3) >= least_pixels &&
         !at::autocast::is_autocast_enabled(at::kCPU);
}

}  // namespace

at::Tensor conv2d(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                  const ConvolutionOptions& options, bool relu) {
  if (fits_cpu_kernels(input, weight, bias, options)) {
    return CpuConvolution::apply(laid_out(input), weight,
                                 bias.defined() ? std::optional(bias) : std::nullopt, options,
                                 relu);
  }
  const bool fits_gpu_kernels = is_simple(input, weight, bias, options) &&
                                detail::has_gpu_convolution(input, weight, options);
  const at::Tensor y = fits_gpu_kernels
                           ? detail::gpu_convolution(input, weight, bias, options)
                           : at::conv2d(input, weight, bias, options.stride, options.padding,
                                        options.dilation, options.groups);
  return relu ? y.relu_() : y;
}

at::Tensor conv2d_batch_norm(const at::Tensor& input, const at::Tensor& weight,
                             const at::Tensor& bias, const ConvolutionOptions& options,
                             const BatchNormArguments& norm) {
  if (!norm.training && fits_cpu_kernels(input, weight, bias, options)) {
    if (at::Tensor y = empty_output(input, weight, options); can_fuse_batch_norm(y, norm)) {
      y = output(laid_out(input), weight, options, Finish(bias, norm), std::move(y));
      return norm.pooling ? pool2d(y, *norm.pooling) : y;
    }
  }
  return batch_norm(conv2d(input, weight, bias, options), norm);
}

}  // namespace composer::kernels
