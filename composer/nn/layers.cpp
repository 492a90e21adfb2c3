#include <composer/nn/layers.h>

#include <cmath>
#include <string>
#include <utility>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/kernels/batch_norm.h>
#include <composer/kernels/convolution.h>
#include <composer/kernels/group_norm.h>
#include <composer/kernels/linear.h>
#include <composer/kernels/span.h>
#include <composer/nn/detail/replay.h>

namespace composer::nn {
namespace {

/// PyTorch's default for the weights and biases of both convolutions and linear layers.
void fill_uniformly(const at::Tensor& tensor, int64_t fan_in) {
  const double bound = 1 / std::sqrt(static_cast<double>(fan_in));
  tensor.detach().uniform_(-bound, bound);
}

Conv2dOptions with_stride(Conv2dOptions options, int64_t stride) {
  options.stride = stride;
  return options;
}

/// In channels-last, oneDNN writes out of bounds in the backward pass of a strided 1 x 1
/// convolution whose inputs fill less than a vector.
bool must_subsample_first(const Conv2dOptions& options) {
  constexpr int64_t widest_vector = 16;
  return options.kernel_size == 1 && options.stride > 1 && options.padding == 0 &&
         options.in_channels / options.groups < widest_vector;
}

bool fuses(const Slot& norm, const Slot& activation) {
  return norm.stock<BatchNorm>() != nullptr && activation.stock<ReLU>() != nullptr;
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
      detail::Replay::exchange_once(sums, [&] { (*sum)(sums, false); });
    }
  };
}

}  // namespace

Conv2d::Conv2d(const Conv2dOptions& conv_options) : options(conv_options) {
  if (options.groups < 1 || options.in_channels % options.groups != 0 ||
      options.out_channels % options.groups != 0) {
    throw ConfigError(
        "a convolution from {} to {} channels cannot have {} groups; it must divide both",
        options.in_channels, options.out_channels, options.groups);
  }
  const int64_t size = options.kernel_size;
  const int64_t inputs = options.in_channels / options.groups;
  weight = register_parameter("weight", at::empty({options.out_channels, inputs, size, size},
                                                  at::kFloat, at::MemoryFormat::ChannelsLast));
  if (options.initialize_weight) fill_uniformly(weight, inputs * size * size);
  if (options.bias) {
    bias = register_parameter("bias", at::empty({options.out_channels}, at::kFloat));
    fill_uniformly(bias, inputs * size * size);
  }
}

Conv2d::Conv2d(const Conv2d& other, int64_t stride)
    : options(with_stride(other.options, stride)),
      weight(register_parameter("weight", other.weight, other.weight.requires_grad())) {
  if (options.bias) bias = register_parameter("bias", other.bias, other.bias.requires_grad());
  Layer::set_fast_paths(other.fast_paths());
}

at::Tensor Conv2d::forward(const at::Tensor& input) { return convolve(input, weight); }

at::Tensor Conv2d::convolve(const at::Tensor& input, const at::Tensor& filters) const {
  const Span span("composer::conv2d", input, filters, bias, options.stride, options.padding,
                  options.dilation);
  if (must_subsample_first(options)) {
    const at::Tensor read = input.slice(-2, 0, {}, options.stride).slice(-1, 0, {}, options.stride);
    return at::conv2d(read, filters, bias, /*stride=*/1, /*padding=*/at::IntArrayRef{0},
                      /*dilation=*/1, options.groups);
  }
  if (!fast_paths()) {
    return at::conv2d(input, filters, bias, options.stride, options.padding, options.dilation,
                      options.groups);
  }
  return kernels::conv2d(input, filters, bias,
                         {options.stride, options.padding, options.dilation, options.groups});
}

void Conv2d::set_fast_paths(bool enabled) {
  if (enabled == fast_paths()) return;
  Layer::set_fast_paths(enabled);
  const auto format = enabled ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
  // Not contiguous(), which leaves the strides of dimensions of size 1 as they are.
  weight.set_data(weight.detach().clone(format));
}

Linear::Linear(const LinearOptions& options)
    : weight(register_parameter(
          "weight", at::empty({options.out_features, options.in_features}, at::kFloat))) {
  fill_uniformly(weight, options.in_features);
  if (options.bias) {
    bias = register_parameter("bias", at::empty({options.out_features}, at::kFloat));
    fill_uniformly(bias, options.in_features);
  }
}

at::Tensor Linear::forward(const at::Tensor& input) {
  const Span span("composer::linear", input, weight, bias);
  return fast_paths() ? kernels::linear(input, weight, bias) : at::linear(input, weight, bias);
}

BatchNorm::BatchNorm(const BatchNormOptions& norm_options)
    : options(norm_options),
      weight(register_parameter("weight", at::ones({options.num_features}, at::kFloat))),
      bias(register_parameter("bias", at::zeros({options.num_features}, at::kFloat))),
      running_mean(register_buffer("running_mean", at::zeros({options.num_features}, at::kFloat))),
      running_var(register_buffer("running_var", at::ones({options.num_features}, at::kFloat))),
      num_batches_tracked(register_buffer("num_batches_tracked", at::zeros({}, at::kLong))) {}

at::Tensor BatchNorm::forward(const at::Tensor& input) { return forward_fused(input, {}, false); }

at::Tensor BatchNorm::forward_fused(const at::Tensor& input, const at::Tensor& residual,
                                    bool relu) {
  const Span span("composer::batch_norm", input, weight, bias);
  if (is_training()) num_batches_tracked.add_(1);
  const auto kernel = fast_paths() ? kernels::batch_norm : kernels::batch_norm_reference;
  return kernel(input, {.weight = weight,
                        .bias = bias,
                        .running_mean = running_mean,
                        .running_var = running_var,
                        .training = is_training(),
                        .momentum = options.momentum,
                        .eps = options.eps,
                        .residual = residual,
                        .relu = relu,
                        .sum_over_ranks = is_training() ? borrow(sum_over_ranks) : nullptr});
}

GroupNorm::GroupNorm(const GroupNormOptions& norm_options)
    : options(norm_options),
      weight(register_parameter("weight", at::ones({options.num_channels}, at::kFloat))),
      bias(register_parameter("bias", at::zeros({options.num_channels}, at::kFloat))) {
  if (options.num_groups < 1 || options.num_channels % options.num_groups != 0) {
    throw ConfigError("num_groups is {}, but must divide the {} channels", options.num_groups,
                      options.num_channels);
  }
}

at::Tensor GroupNorm::forward(const at::Tensor& input) {
  return kernels::group_norm(input, options.num_groups, weight, bias, options.eps);
}

at::Tensor MaxPool2d::forward(const at::Tensor& input) {
  return at::max_pool2d(input, options.kernel_size, options.stride, options.padding);
}

Sequential::Sequential(std::initializer_list<AnyLayer> children) {
  for (const AnyLayer& child : children) push_back(child);
}

Slot& Sequential::push_back(AnyLayer child) {
  return add_slot(std::to_string(slots().size()), std::move(child));
}

at::Tensor Sequential::forward(const at::Tensor& input) {
  at::Tensor x = input;
  const auto& children = slots();
  for (size_t i = 0; i < children.size(); ++i) {
    if (i + 1 < children.size() && fuses(children[i], children[i + 1])) {
      x = norm_add_activate(children[i], children[i + 1], x);
      ++i;
    } else {
      x = children[i](x);
    }
  }
  return x;
}

at::Tensor norm_add_activate(const Slot& norm, const Slot& activation, const at::Tensor& input,
                             const at::Tensor& residual) {
  if (fuses(norm, activation)) return norm.stock<BatchNorm>()->forward_fused(input, residual, true);
  return activation(residual.defined() ? norm(input) + residual : norm(input));
}

}  // namespace composer::nn
