// The stock layers. Each has the parameters, names and initial values of its PyTorch twin. Layers
// with no fast path, such as torch::nn::Dropout, go into slots as they are.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>

#include <composer/base/export.h>
#include <composer/kernels/pooling.h>
#include <composer/nn/layer.h>

namespace composer::nn {

struct Conv2dOptions {
  int64_t in_channels = 0;
  int64_t out_channels = 0;
  int64_t kernel_size = 3;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  /// False leaves the weight unset, for a model that initialises it itself.
  bool initialize_weight = true;
};

/// On the fast path its weight, and so its output, is channels-last.
class COMPOSER_API Conv2d : public Layer {
 public:
  /// Throws ConfigError unless `groups` divides both numbers of channels.
  explicit Conv2d(const Conv2dOptions& conv_options);
  /// Shares the parameters of `other`, and moves by another stride.
  Conv2d(const Conv2d& other, int64_t stride);

  at::Tensor forward(const at::Tensor& input) override;
  /// `forward`, with `filters` in place of the weight.
  at::Tensor convolve(const at::Tensor& input, const at::Tensor& filters) const;
  void set_fast_paths(bool enabled) override;

  const Conv2dOptions options;
  /// [out_channels, in_channels / groups, kernel_size, kernel_size].
  at::Tensor weight;
  /// Undefined if the options ask for none.
  at::Tensor bias;
};

struct LinearOptions {
  int64_t in_features = 0;
  int64_t out_features = 0;
  bool bias = true;
};

/// From [..., in_features] to [..., out_features].
class COMPOSER_API Linear : public Layer {
 public:
  explicit Linear(const LinearOptions& options);
  at::Tensor forward(const at::Tensor& input) override;

  /// [out_features, in_features].
  at::Tensor weight;
  /// Undefined if the options ask for none.
  at::Tensor bias;
};

struct BatchNormOptions {
  int64_t num_features = 0;
  double eps = 1e-5;
  double momentum = 0.1;
  /// In training, the statistics are those of all ranks. `sync_batchnorm` sets it for every layer.
  bool synchronized = false;
};

/// Normalises dimension 1 of an input of any rank, like BatchNorm1d, 2d and 3d.
class COMPOSER_API BatchNorm : public Layer {
 public:
  explicit BatchNorm(const BatchNormOptions& norm_options);
  at::Tensor forward(const at::Tensor& input) override;

  BatchNormOptions options;
  at::Tensor weight;
  at::Tensor bias;
  at::Tensor running_mean;
  at::Tensor running_var;
  at::Tensor num_batches_tracked;

  /// Replaces `2 * num_features + 1` doubles with their sums over the ranks that make the same
  /// call, in a forward or a backward pass.
  using SumOverRanks = std::function<void(const at::Tensor& sums, bool backward)>;
  /// Lent by a Trainer of several ranks to a layer that is synchronized.
  std::weak_ptr<const SumOverRanks> sum_over_ranks;
};

struct GroupNormOptions {
  int64_t num_groups = 1;
  int64_t num_channels = 0;
  double eps = 1e-5;
};

/// Normalises each group of channels of each sample [N, C, ...].
class COMPOSER_API GroupNorm : public Layer {
 public:
  /// Throws ConfigError unless `num_groups` divides `num_channels`.
  explicit GroupNorm(const GroupNormOptions& norm_options);
  at::Tensor forward(const at::Tensor& input) override;

  const GroupNormOptions options;
  at::Tensor weight;
  at::Tensor bias;
};

class COMPOSER_API ReLU : public Layer {
 public:
  at::Tensor forward(const at::Tensor& input) override { return input.relu(); }
};

struct Pool2dOptions {
  int64_t kernel_size = 2;
  int64_t stride = kernel_size;
  int64_t padding = 0;
};

class Pool2d;

namespace detail {

const kernels::PoolingOptions& pooling_of(const Pool2d& layer);

}  // namespace detail

/// The base of the pooling layers.
class COMPOSER_API Pool2d : public Layer {
 public:
  at::Tensor forward(const at::Tensor& input) override;

 private:
  friend class AdaptiveAvgPool2d;
  friend class AvgPool2d;
  friend class MaxPool2d;
  friend const kernels::PoolingOptions& detail::pooling_of(const Pool2d& layer);

  explicit Pool2d(const kernels::PoolingOptions& pooling) : pooling_(pooling) {}

  kernels::PoolingOptions pooling_;
};

/// The padding never wins.
class COMPOSER_API MaxPool2d : public Pool2d {
 public:
  explicit MaxPool2d(const Pool2dOptions& pool_options);

  const Pool2dOptions options;
};

/// The padding counts as zeros.
class COMPOSER_API AvgPool2d : public Pool2d {
 public:
  explicit AvgPool2d(const Pool2dOptions& pool_options);

  const Pool2dOptions options;
};

/// Averages an image down to a size.
class COMPOSER_API AdaptiveAvgPool2d : public Pool2d {
 public:
  AdaptiveAvgPool2d(int64_t height, int64_t width);
};

/// Children named 0, 1, ..., called in order. Stock neighbours fuse: a convolution with a ReLU, and
/// a BatchNorm with a convolution before it and a ReLU and a pooling after.
class COMPOSER_API Sequential : public Layer {
 public:
  Sequential() = default;
  Sequential(std::initializer_list<AnyLayer> children);

  Slot& push_back(AnyLayer child);
  at::Tensor forward(const at::Tensor& input) override;
};

}  // namespace composer::nn
