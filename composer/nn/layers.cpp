#include <composer/nn/layers.h>

#include <cmath>
#include <span>
#include <string>
#include <utility>

#include <ATen/ATen.h>
#include <c10/util/SmallVector.h>

#include <composer/base/error.h>
#include <composer/kernels/group_norm.h>
#include <composer/kernels/linear.h>
#include <composer/kernels/span.h>
#include <composer/nn/detail/fusion.h>
#include <composer/nn/detail/kernel_calls.h>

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

kernels::PoolingOptions pooling_with(kernels::PoolingKind kind, const Pool2dOptions& options) {
  return {kind, options.kernel_size, options.stride, options.padding};
}

}  // namespace

Conv2d::Conv2d(const Conv2dOptions& conv_options) : options(conv_options) {
  if (options.groups < 1 || options.in_channels % options.groups != 0 ||
      options.out_channels % options.groups != 0) {
    throw ConfigError(
        "a convolution from {} to {} channels cannot have {} groups; choose a number that divides "
        "both",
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
  return detail::convolve(*this, input, filters);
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

at::Tensor BatchNorm::forward(const at::Tensor& input) { return detail::normalize(*this, input); }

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

at::Tensor Pool2d::forward(const at::Tensor& input) {
  const Span span("composer::pool2d", input);
  return (fast_paths() ? kernels::pool2d : kernels::pool2d_reference)(input, pooling_);
}

const kernels::PoolingOptions& detail::pooling_of(const Pool2d& layer) { return layer.pooling_; }

MaxPool2d::MaxPool2d(const Pool2dOptions& pool_options)
    : Pool2d(pooling_with(kernels::PoolingKind::max, pool_options)), options(pool_options) {}

AvgPool2d::AvgPool2d(const Pool2dOptions& pool_options)
    : Pool2d(pooling_with(kernels::PoolingKind::average, pool_options)), options(pool_options) {}

AdaptiveAvgPool2d::AdaptiveAvgPool2d(int64_t height, int64_t width)
    : Pool2d({.kind = kernels::PoolingKind::adaptive_average, .height = height, .width = width}) {}

Sequential::Sequential(std::initializer_list<AnyLayer> children) {
  for (const AnyLayer& child : children) push_back(child);
}

Slot& Sequential::push_back(AnyLayer child) {
  return add_slot(std::to_string(slots().size()), std::move(child));
}

at::Tensor Sequential::forward(const at::Tensor& input) {
  if (slots().empty()) return input;
  c10::SmallVector<const Slot*, 32> children;
  for (const Slot& slot : slots()) children.push_back(&slot);
  std::span<const Slot* const> chain(children.data(), children.size());
  const at::Tensor x = detail::call_all_but_last(chain, input);
  return detail::Fusion(chain)(x);
}

}  // namespace composer::nn
