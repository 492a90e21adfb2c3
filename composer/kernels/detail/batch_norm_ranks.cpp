#include <composer/kernels/detail/batch_norm_ranks.h>

#include <vector>

#include <ATen/ATen.h>
#include <torch/autograd.h>

#include <composer/base/error.h>
#include <composer/kernels/detail/capsule.h>

namespace composer::kernels::detail {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// An input in at least fp32, seen channel by channel.
class Channels {
 public:
  explicit Channels(const at::Tensor& input)
      : x_(input.to(at::promote_types(input.scalar_type(), at::kFloat))), shape_(input.dim(), 1) {
    shape_[1] = -1;
    for (int64_t dimension = 0; dimension < input.dim(); ++dimension) {
      if (dimension != 1) others_.push_back(dimension);
    }
  }

  const at::Tensor& values() const { return x_; }
  /// One number for each channel, shaped to broadcast over the input.
  at::Tensor spread(const at::Tensor& numbers) const {
    return numbers.to(x_.scalar_type()).view(shape_);
  }

  /// The sums, the sums of squares and the count.
  at::Tensor moments() const {
    if (x_.numel() == 0) return with_count(sum(x_), sum(x_));
    // Summing squares in fp32 would let a large mean swamp the variance.
    const auto [variance, mean] = at::var_mean(x_, others_, /*unbiased=*/false);
    const at::Tensor centre = mean.to(at::kDouble);
    return with_count(centre * count(), (variance + centre.square()) * count());
  }
  at::Tensor sum(const at::Tensor& like_input) const {
    return like_input.sum(others_).to(at::kDouble);
  }
  at::Tensor with_count(const at::Tensor& first, const at::Tensor& second) const {
    return at::cat({first, second, at::full({1}, count(), first.options())});
  }

 private:
  int64_t count() const { return x_.numel() / x_.size(1); }

  at::Tensor x_;
  std::vector<int64_t> shape_;
  std::vector<int64_t> others_;
};

void move_towards(const at::Tensor& running, const at::Tensor& value, double momentum) {
  running.add_((value - running).to(running.scalar_type()), momentum);
}

struct BatchNormOverRanks : torch::autograd::Function<BatchNormOverRanks> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& weight, const at::Tensor& bias,
                            const BatchNormArguments* arguments) {
    const Channels x(input);
    const at::Tensor moments = x.moments();
    arguments->sum_over_ranks(moments, /*backward=*/false);
    const std::vector<at::Tensor> sums = moments.split(input.size(1));
    const at::Tensor& count = sums[2];
    // Another device is not waited for. There, one value has the variance 0.
    if (count.is_cpu()) require_variance(count.item<double>());

    const at::Tensor mean = sums[0] / count;
    const at::Tensor variance = ((sums[1] / count) - mean.square()).clamp_min(0);
    move_towards(arguments->running_mean, mean, arguments->momentum);
    move_towards(arguments->running_var, variance * count / (count - 1).clamp_min(1),
                 arguments->momentum);

    const at::Tensor inverse_deviation = (variance + arguments->eps).rsqrt();
    context->save_for_backward({input, weight, mean, inverse_deviation, count});
    context->saved_data["ranks"] = to_capsule(arguments->sum_over_ranks);
    return (x.values() - x.spread(mean))
        .mul_(x.spread(weight * inverse_deviation))
        .add_(x.spread(bias))
        .to(input.scalar_type());
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    if (at::GradMode::is_enabled()) {
      throw Error("a synchronized BatchNorm has no second derivative; do not synchronize it");
    }
    const variable_list saved = context->get_saved_variables();
    const Channels x(saved[0]);
    const at::Tensor& weight = saved[1];
    const at::Tensor& inverse_deviation = saved[3];
    const at::Tensor& count = saved[4];

    const at::Tensor dy = gradients[0].to(x.values().scalar_type());
    const at::Tensor centred = x.values() - x.spread(saved[2]);
    const at::Tensor own_sum = x.sum(dy);
    const at::Tensor own_products = x.sum(dy * centred);
    const at::Tensor shared = x.with_count(own_sum, own_products);
    from_capsule<SumOverRanks>(context->saved_data["ranks"])(shared, /*backward=*/true);

    const std::vector<at::Tensor> sums = shared.split(weight.numel());
    const at::Tensor dx = centred.mul_(x.spread(-sums[1] * inverse_deviation.square() / count))
                              .add_(dy)
                              .sub_(x.spread(sums[0] / count))
                              .mul_(x.spread(weight * inverse_deviation));
    // Autograd casts each to its input's type.
    return {dx, own_products * inverse_deviation, own_sum, at::Tensor()};
  }
};

}  // namespace

void require_variance(double count) {
  if (count >= 2) return;
  throw Error(
      "BatchNorm cannot train on one value per channel; use a batch and a microbatch of at "
      "least 2 samples, with drop_last if the last batch has just one. Several ranks each need "
      "that many, or sync_batchnorm");
}

at::Tensor batch_norm_over_ranks(const at::Tensor& input, const BatchNormArguments& arguments) {
  if (input.dim() < 2 || input.size(1) != arguments.weight.numel()) {
    throw Error("a BatchNorm of {0} features needs an input of shape [N, {0}, ...], but got {1}",
                arguments.weight.numel(), c10::str(input.sizes()));
  }
  return BatchNormOverRanks::apply(input, arguments.weight, arguments.bias, &arguments);
}

}  // namespace composer::kernels::detail
