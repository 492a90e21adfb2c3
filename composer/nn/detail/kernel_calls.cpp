#include <composer/nn/detail/kernel_calls.h>

#include <memory>
#include <optional>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/kernels/batch_norm.h>
#include <composer/kernels/convolution.h>
#include <composer/kernels/span.h>
#include <composer/nn/detail/replay.h>

namespace composer::nn::detail {
namespace {

/// In channels-last, oneDNN writes out of bounds in the backward pass of a strided 1 x 1
/// convolution whose inputs fill less than a vector.
bool must_subsample_first(const Conv2dOptions& options) {
  constexpr int64_t widest_vector = 16;
  return options.kernel_size == 1 && options.stride > 1 && options.padding == 0 &&
         options.in_channels / options.groups < widest_vector;
}

bool uses_kernels(const Conv2d& layer) {
  return layer.fast_paths() && !must_subsample_first(layer.options);
}

kernels::ConvolutionOptions windows_of(const Conv2dOptions& options) {
  return {options.stride, options.padding, options.dilation, options.groups};
}

Span span_of(const Conv2d& layer, const at::Tensor& input, const at::Tensor& filters) {
  const Conv2dOptions& options = layer.options;
  return Span("composer::conv2d", input, filters, layer.bias, options.stride, options.padding,
              options.dilation);
}

at::Tensor convolve_with_aten(const Conv2d& layer, const at::Tensor& input,
                              const at::Tensor& filters) {
  const Conv2dOptions& options = layer.options;
  if (!must_subsample_first(options)) {
    return at::conv2d(input, filters, layer.bias, options.stride, options.padding, options.dilation,
                      options.groups);
  }
  const at::Tensor read = input.slice(-2, 0, {}, options.stride).slice(-1, 0, {}, options.stride);
  return at::conv2d(read, filters, layer.bias, /*stride=*/1, /*padding=*/at::IntArrayRef{0},
                    /*dilation=*/1, options.groups);
}

/// Empty while nothing is lent. A graph that holds the result does not keep the loan alive.
BatchNorm::SumOverRanks borrow(const std::weak_ptr<const BatchNorm::SumOverRanks>& lent) {
  if (lent.expired()) return nullptr;
  return [lent](const at::Tensor& sums, bool backward) {
    const auto sum = lent.lock();
    if (!sum) throw Error("a synchronized BatchNorm needs its Trainer until backward has run");
    if (backward) {
      (*sum)(sums, true);
    } else {
      Replay::exchange_once(sums, [&] { (*sum)(sums, false); });
    }
  };
}

kernels::BatchNormArguments arguments_of(const BatchNorm& norm, const AfterNorm& after) {
  return {.weight = norm.weight,
          .bias = norm.bias,
          .running_mean = norm.running_mean,
          .running_var = norm.running_var,
          .training = norm.is_training(),
          .momentum = norm.options.momentum,
          .eps = norm.options.eps,
          .residual = after.residual,
          .relu = after.relu,
          .pooling = after.pool != nullptr ? std::optional(pooling_of(*after.pool)) : std::nullopt,
          .sum_over_ranks = norm.is_training() ? borrow(norm.sum_over_ranks) : nullptr};
}

at::Tensor normalize_with(const BatchNorm& norm, const at::Tensor& input,
                          const kernels::BatchNormArguments& arguments) {
  const Span span("composer::batch_norm", input, norm.weight, norm.bias);
  if (norm.is_training()) norm.num_batches_tracked.add_(1);
  return (norm.fast_paths() ? kernels::batch_norm : kernels::batch_norm_reference)(input,
                                                                                   arguments);
}

}  // namespace

at::Tensor convolve(const Conv2d& layer, const at::Tensor& input, const at::Tensor& filters,
                    bool relu) {
  const Span span = span_of(layer, input, filters);
  if (uses_kernels(layer)) {
    return kernels::conv2d(input, filters, layer.bias, windows_of(layer.options), relu);
  }
  const at::Tensor output = convolve_with_aten(layer, input, filters);
  return relu ? output.relu() : output;
}

at::Tensor normalize(const BatchNorm& norm, const at::Tensor& input, const AfterNorm& after) {
  return normalize_with(norm, input, arguments_of(norm, after));
}

at::Tensor convolve_and_normalize(const Conv2d& layer, const BatchNorm& norm,
                                  const at::Tensor& input, const AfterNorm& after) {
  kernels::BatchNormArguments arguments = arguments_of(norm, after);
  if (!norm.is_training() && uses_kernels(layer) && norm.fast_paths()) {
    const Span span = span_of(layer, input, layer.weight);
    return kernels::conv2d_batch_norm(input, layer.weight, layer.bias, windows_of(layer.options),
                                      arguments);
  }
  arguments.owns_input = true;
  return normalize_with(norm, convolve(layer, input, layer.weight), arguments);
}

}  // namespace composer::nn::detail
