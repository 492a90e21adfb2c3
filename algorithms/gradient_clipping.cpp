#include <composer/algorithms/gradient_clipping.h>

#include <vector>

#include <ATen/ATen.h>

#include <composer/algorithms/detail/run_rules.h>
#include <composer/core/state.h>

namespace composer {
namespace {

// Without a floor, weights that start at zero could never move.
constexpr double least_weight_norm = 1e-3;

void clip_norm(const std::vector<at::Tensor>& gradients, const at::Tensor& norm, double threshold) {
  at::_foreach_mul_(gradients, (threshold / (norm + 1e-6)).clamp_max(1));
}

at::Tensor row_norms(const at::Tensor& tensor) {
  if (tensor.dim() < 2) return tensor.norm();
  std::vector<int64_t> shape(tensor.dim(), 1);
  shape[0] = tensor.size(0);
  return tensor.flatten(1).norm(2, 1).view(shape);
}

/// A mesh's model axis may divide each row among ranks.
at::Tensor whole_row_norms(const at::Tensor& tensor, const Shard* shard) {
  at::Tensor norms = row_norms(tensor);
  if (shard == nullptr || (shard->dimension == 0 && tensor.dim() > 1)) return norms;
  shard->group->sum(norms.square_());
  return norms.sqrt_();
}

void clip_rows(const at::Tensor& parameter, double threshold, const Shard* shard) {
  const at::Tensor limit =
      whole_row_norms(parameter, shard).clamp_min(least_weight_norm) * threshold;
  const at::Tensor norms = whole_row_norms(parameter.grad(), shard);
  parameter.grad().mul_((limit / norms).nan_to_num(1).clamp_max(1));
}

}  // namespace

void clip_gradients(std::span<const at::Tensor> parameters, ClippingType type, double threshold,
                    const Shards& shards) {
  const at::NoGradGuard no_grad;
  std::vector<at::Tensor> clipped;
  std::vector<at::Tensor> gradients;
  for (const at::Tensor& parameter : parameters) {
    if (!parameter.grad().defined()) continue;
    clipped.push_back(parameter);
    gradients.push_back(parameter.grad());
    if (type == ClippingType::adaptive) clip_rows(parameter, threshold, shards.find(parameter));
  }
  if (gradients.empty()) return;
  if (type == ClippingType::norm) {
    clip_norm(gradients, shards.norms(clipped, gradients).norm(), threshold);
  }
  if (type == ClippingType::value) {
    at::_foreach_clamp_min_(gradients, -threshold);
    at::_foreach_clamp_max_(gradients, threshold);
  }
}

bool GradientClipping::match(Event event, const State& /*state*/) const {
  return event == Event::fit_start || event == Event::after_train_batch;
}

void GradientClipping::apply(Event event, State& state) {
  if (event == Event::fit_start) return detail::note_tables_left_out(state, name());
  clip_gradients(state.parameters_with_gradients(), hparams().clipping_type,
                 hparams().clipping_threshold, state.shards);
}

}  // namespace composer
