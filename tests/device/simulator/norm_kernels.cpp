// Stands in for BatchNorm's CUDA kernels with ATen's operators, and insists on what they need.
#include <composer/kernels/detail/norm_kernels.h>

#include <ATen/ATen.h>

#include <composer/kernels/detail/packed_tensors.h>

#include <tests/device/simulator/simulator.h>

namespace composer::test::simulator {
namespace {

constexpr auto channels_last = at::MemoryFormat::ChannelsLast;

at::Tensor loaded(const at::Tensor& x) {
  TORCH_CHECK(detail::packed(x).is_same(x) && detail::fills_packs(x, 1), "misaligned address");
  return x.to(at::kDouble);
}

at::Tensor stored(const at::Tensor& value, const at::Tensor& like) {
  return value.to(like.scalar_type()).contiguous(channels_last);
}

at::Tensor by_channel(const at::Tensor& values) { return values.view({1, -1, 1, 1}); }
at::Tensor channel_means(const at::Tensor& x) { return x.mean({0, 2, 3}); }

detail::Normalized forward(const at::Tensor& input, const kernels::BatchNormArguments& arguments) {
  const at::Tensor x = loaded(input);
  at::Tensor mean = arguments.running_mean.to(at::kDouble);
  at::Tensor variance = arguments.running_var.to(at::kDouble);
  if (arguments.training) {
    const int64_t count = x.numel() / x.size(1);
    mean = channel_means(x);
    variance = channel_means((x - by_channel(mean)).square());
    arguments.running_mean.lerp_(mean.to(at::kFloat), arguments.momentum);
    arguments.running_var.lerp_((variance * count / (count - 1)).to(at::kFloat),
                                arguments.momentum);
  }
  const at::Tensor inverse_deviation = (variance + arguments.eps).rsqrt();
  const at::Tensor scale = arguments.weight * inverse_deviation;
  at::Tensor y = ((x - by_channel(mean)) * by_channel(scale)) + by_channel(arguments.bias);
  if (arguments.residual.defined()) y += loaded(arguments.residual);
  return {stored(arguments.relu ? y.relu() : y, input),
          {at::stack({mean, inverse_deviation, scale}), arguments.relu ? ~(y <= 0) : at::Tensor()}};
}

detail::NormGradients backward(const at::Tensor& gradient, const at::Tensor& input,
                               const detail::NormMemo& memo, bool has_residual) {
  const at::Tensor g =
      memo.passed.defined() ? at::where(memo.passed, loaded(gradient), 0) : loaded(gradient);
  const at::Tensor normal =
      (loaded(input) - by_channel(memo.coefficients[0])) * by_channel(memo.coefficients[1]);
  const at::Tensor dx =
      (g - by_channel(channel_means(g)) - (normal * by_channel(channel_means(g * normal)))) *
      by_channel(memo.coefficients[2]);
  return {stored(dx, input), (g * normal).sum({0, 2, 3}).to(at::kFloat),
          g.sum({0, 2, 3}).to(at::kFloat), has_residual ? stored(g, input) : at::Tensor()};
}

}  // namespace

void add_norm_kernels(detail::GpuRuntime& runtime) {
  static constexpr detail::NormKernels kernels{forward, backward};
  runtime.norm_kernels = &kernels;
}

}  // namespace composer::test::simulator
