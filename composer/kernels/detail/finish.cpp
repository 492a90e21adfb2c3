#include <composer/kernels/detail/finish.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include <composer/kernels/detail/channel_sums.h>
#include <composer/kernels/detail/tensor_images.h>

namespace composer::kernels::detail {

Finish::Finish(int64_t channels, const at::Tensor& bias, bool relu) : relu_(relu) {
  if (!bias.defined() && !relu) return;
  mean_.assign(channels, 0);
  scale_.assign(channels, 1);
  shift_ = bias.defined() ? std::vector(floats_of(bias), floats_of(bias) + channels) : mean_;
}

Finish::Finish(const at::Tensor& bias, const BatchNormArguments& evaluation)
    : Finish(evaluation.bias.numel(), evaluation.bias, evaluation.relu) {
  const float* const added = floats_of(bias);
  const float* const mean = floats_of(evaluation.running_mean);
  const float* const variance = floats_of(evaluation.running_var);
  const float* const weight = floats_of(evaluation.weight);
  for (size_t c = 0; c < mean_.size(); ++c) {
    mean_[c] = added != nullptr ? mean[c] - added[c] : mean[c];
    scale_[c] = weight[c] / std::sqrt(variance[c] + evaluation.eps);
  }
  if (evaluation.residual.defined()) residual_ = evaluation.residual.contiguous(channels_last);
}

void Finish::apply(float* y, Rows rows, int64_t first_channel) const {
  if (!empty()) apply(y, y, rows, first_channel);
}

void Finish::apply(const at::Tensor& from, const at::Tensor& to) const {
  if (empty()) return;
  for_each_part(
      to, [&](Rows rows, int64_t /*part*/) { apply(floats_of(from), floats_of(to), rows, 0); });
}

void Finish::apply(const float* from, float* to, Rows rows, int64_t first_channel) const {
  const int64_t c = first_channel;
  rows.stride = std::ssize(mean_);
  normalize(rows, from + c, {&mean_[c], &scale_[c], &shift_[c]},
            residual_.defined() ? floats_of(residual_) + c : nullptr, relu_, to + c);
}

FinishGradients finish_gradients(const at::Tensor& dy, const at::Tensor& relu_output,
                                 bool of_bias) {
  const bool cuts = relu_output.defined();
  if (!cuts && !of_bias) return {dy};
  // A backward pass that is itself differentiated needs operations that autograd knows.
  if (at::GradMode::is_enabled()) {
    const at::Tensor cut = cuts ? at::threshold_backward(dy, relu_output, 0) : dy;
    return {cut, of_bias ? cut.transpose(0, 1).flatten(1).sum(1) : at::Tensor()};
  }
  const auto format = dy.dim() == 4 ? channels_last : at::MemoryFormat::Contiguous;
  const at::Tensor dense = dy.contiguous(format);
  const at::Tensor y = cuts ? relu_output.contiguous(format) : at::Tensor();
  FinishGradients gradients{cuts ? at::empty_like(y) : dense};
  // BatchNorm's pass, of whose two sums the first is wanted. Memory sets its pace.
  const std::vector<float> zeros(dy.size(1));
  const Upstream upstream{floats_of(dense), floats_of(y), floats_of(gradients.product)};
  const std::vector<double> sums = sum_channels(dense, [&](Rows rows, Sums part) {
    sum_gradients(rows, upstream.gradient, {.mean = zeros.data()}, upstream, part);
  });
  if (!of_bias) return gradients;
  gradients.bias = at::empty({dy.size(1)}, dy.options());
  std::copy_n(sums.begin(), dy.size(1), floats_of(gradients.bias));
  return gradients;
}

}  // namespace composer::kernels::detail
