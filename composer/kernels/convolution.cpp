#include <composer/kernels/convolution.h>

#include <algorithm>
#include <array>
#include <optional>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <torch/autograd.h>

#include <composer/kernels/detail/convolution_gpu.h>
#include <composer/kernels/detail/convolution_passes.h>
#include <composer/kernels/detail/winograd.h>

namespace composer::kernels {
namespace {

using detail::Convolution;
using detail::ConvolutionPass;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr auto channels_last = at::MemoryFormat::ChannelsLast;
// With fewer output pixels in a batch, packing or transforming the weights does not pay.
constexpr int64_t least_pixels = 128;
constexpr int64_t largest_kernel = 3;

/// The passes write only to tensors that this file has just made.
float* data(const at::Tensor& tensor) { return const_cast<float*>(tensor.const_data_ptr<float>()); }

detail::Images images(const at::Tensor& x) {
  return {data(x), x.size(0), x.size(2), x.size(3), x.size(1)};
}

/// Whether the outputs fill at least half of the windows that would cover them.
bool suits_winograd(int64_t height, int64_t width, int64_t kernel_size, int64_t stride) {
  constexpr int64_t side = detail::winograd::output_size;
  const auto covered = [](int64_t size) { return (size + side - 1) / side * side; };
  return kernel_size == detail::winograd::kernel_size && stride == 1 &&
         2 * height * width >= covered(height) * covered(width);
}

Convolution describe(const at::Tensor& x, const at::Tensor& y, int64_t kernel_size,
                     const ConvolutionOptions& options) {
  const bool winograd = suits_winograd(y.size(2), y.size(3), kernel_size, options.stride);
  return {images(x), images(y), kernel_size, options.stride, options.padding, winograd};
}

/// Calls `work(worker, scratch)` for each of the pass's workers.
template <class Work>
void for_each_worker(const ConvolutionPass& pass, const Work& work) {
  const at::Tensor scratch = at::empty({pass.workers(), pass.scratch_size()}, at::kFloat);
  at::parallel_for(0, pass.workers(), 1, [&](int64_t begin, int64_t end) {
    for (int64_t worker = begin; worker < end; ++worker) {
      work(worker, data(scratch) + (worker * scratch.size(1)));
    }
  });
}

void convolve(const Convolution& convolution, const detail::Filters& filters, const float* bias) {
  const ConvolutionPass pass(convolution, ConvolutionPass::Result::output, at::get_num_threads());
  for_each_worker(pass, [&](int64_t worker, float* scratch) {
    pass.compute_output(worker, scratch, filters, bias);
  });
}

at::Tensor output(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                  const ConvolutionOptions& options) {
  const int64_t size = weight.size(2);
  const int64_t height = options.output_size(x.size(2), size);
  const int64_t width = options.output_size(x.size(3), size);
  // Without Winograd's method, larger kernels beat ATen only at the gradient of the weights.
  if (size > 1 && !suits_winograd(height, width, size, options.stride)) {
    return at::conv2d(x, weight, bias, options.stride, options.padding);
  }
  at::Tensor y = at::empty({x.size(0), weight.size(0), height, width}, x.options(), channels_last);
  const int64_t taps = size * size;
  convolve(describe(x, y, size, options), {data(weight), taps, x.size(1), 1, taps * x.size(1)},
           bias.defined() ? data(bias) : nullptr);
  return y;
}

/// This is a convolution too, from the outputs to the inputs that were read, with the taps
/// reversed. Only a 1 x 1 kernel may have a stride.
at::Tensor input_gradient(const Convolution& forward, const at::Tensor& weight) {
  const auto& [x, dy, size, stride, padding, winograd] = forward;
  const auto empty = [&](int64_t height, int64_t width) {
    return at::empty({x.batch, x.channels, height, width}, at::kFloat, channels_last);
  };
  at::Tensor dx = empty(x.height, x.width);
  const at::Tensor read = stride == 1 ? dx : empty(dy.height, dy.width);
  const int64_t taps = size * size;
  convolve({dy, images(read), size, 1, size - 1 - padding, winograd},
           {data(weight) + ((taps - 1) * x.channels), taps, -x.channels, taps * x.channels, 1},
           nullptr);
  if (stride > 1) dx.zero_().slice(2, 0, x.height, stride).slice(3, 0, x.width, stride).copy_(read);
  return dx;
}

at::Tensor weight_gradient(const Convolution& forward) {
  const ConvolutionPass pass(forward, ConvolutionPass::Result::filter_gradient,
                             at::get_num_threads());
  const at::Tensor parts = at::empty({pass.parts(), forward.output.channels, forward.kernel_size,
                                      forward.kernel_size, forward.input.channels},
                                     at::kFloat);
  for_each_worker(pass, [&](int64_t worker, float* scratch) {
    pass.compute_filter_gradient(worker, scratch, data(parts));
  });
  return (pass.parts() == 1 ? parts[0] : parts.sum(0)).permute({0, 3, 1, 2});
}

struct BlockedConvolution : torch::autograd::Function<BlockedConvolution> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const std::optional<at::Tensor>& bias,
                            const ConvolutionOptions& options) {
    context->save_for_backward({x, weight});
    context->saved_data["bias"] = bias.has_value();
    context->saved_data["stride"] = options.stride;
    context->saved_data["padding"] = options.padding;
    return output(x, weight, bias.value_or(at::Tensor()), options);
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor x = saved[0].contiguous(channels_last);
    const at::Tensor weight = saved[1].contiguous(channels_last);
    const at::Tensor dy = gradients[0].contiguous(channels_last);
    const ConvolutionOptions options{context->saved_data["stride"].toInt(),
                                     context->saved_data["padding"].toInt()};
    const Convolution forward = describe(x, dy, weight.size(2), options);
    const auto from_aten = [&](std::array<bool, 3> wanted) {
      return at::convolution_backward(dy, x, weight, std::nullopt, options.stride, options.padding,
                                      /*dilation=*/1, /*transposed=*/false, /*output_padding=*/{0},
                                      /*groups=*/1, wanted);
    };
    // A backward pass that is itself differentiated needs operations that autograd knows.
    const bool is_recorded = at::GradMode::is_enabled();
    const bool is_reversible = forward.winograd || forward.kernel_size == 1;

    variable_list results(4);
    if (context->needs_input_grad(0)) {
      results[0] = is_reversible && !is_recorded ? input_gradient(forward, weight)
                                                 : std::get<0>(from_aten({true, false, false}));
    }
    if (context->needs_input_grad(1)) {
      results[1] =
          is_recorded ? std::get<1>(from_aten({false, true, false})) : weight_gradient(forward);
    }
    if (context->saved_data["bias"].toBool() && context->needs_input_grad(2)) {
      results[2] = dy.sum({0, 2, 3});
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
  const bool has_simple_windows = weight.size(3) == size && size <= largest_kernel &&
                                  options.dilation == 1 && options.stride >= 1 &&
                                  options.padding >= 0 && options.padding < size &&
                                  std::min(x.size(2), x.size(3)) + (2 * options.padding) >= size;
  return has_simple_windows && options.groups == 1 && weight.size(1) == x.size(1) &&
         (!bias.defined() ||
          (is_float(bias, 1) && bias.is_contiguous() && bias.size(0) == weight.size(0)));
}

bool fits_cpu_kernels(const at::Tensor& x, const at::Tensor& weight,
                      const ConvolutionOptions& options) {
  const auto outputs = [&](int dimension) {
    return options.output_size(x.size(dimension), weight.size(2));
  };
  return x.is_cpu() && weight.size(0) % detail::panel_width == 0 &&
         weight.size(1) % detail::panel_width == 0 &&
         x.size(0) * outputs(2) * outputs(3) >= least_pixels &&
         !at::autocast::is_autocast_enabled(at::kCPU);
}

}  // namespace

at::Tensor conv2d(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                  const ConvolutionOptions& options) {
  if (is_simple(input, weight, bias, options)) {
    if (fits_cpu_kernels(input, weight, options)) {
      return BlockedConvolution::apply(input.contiguous(channels_last), weight,
                                       bias.defined() ? std::optional(bias) : std::nullopt,
                                       options);
    }
    if (detail::has_gpu_convolution(input, weight, options)) {
      return detail::gpu_convolution(input, weight, bias, options);
    }
  }
  return at::conv2d(input, weight, bias, options.stride, options.padding, options.dilation,
                    options.groups);
}

}  // namespace composer::kernels
