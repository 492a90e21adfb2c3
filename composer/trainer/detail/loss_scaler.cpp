#include <composer/trainer/detail/loss_scaler.h>

#include <ATen/ATen.h>

namespace composer::detail {
namespace {

constexpr double initial_scale = 65536;
constexpr double growth = 2;
constexpr double backoff = 0.5;
constexpr int64_t growth_interval = 2000;

}  // namespace

LossScaler::LossScaler(at::Device device)
    : scale_(at::full({}, initial_scale, at::dtype(at::kFloat).device(device))),
      clean_steps_(at::zeros({}, at::dtype(at::kInt).device(device))),
      overflowed_(at::zeros_like(scale_)) {}

const at::Tensor& LossScaler::unscale(const std::vector<at::Tensor>& gradients,
                                      ProcessGroup& group) {
  overflowed_.zero_();
  at::_amp_foreach_non_finite_check_and_unscale_(gradients, overflowed_, scale_.reciprocal());
  // With sharding, only one rank may see the overflow.
  group.all_reduce(overflowed_, Reduction::max).wait();
  at::_amp_update_scale_(scale_, clean_steps_, overflowed_, growth, backoff, growth_interval);
  return overflowed_;
}

NamedTensors LossScaler::save_state() const {
  return {{"scale", scale_}, {"clean_steps", clean_steps_}};
}

void LossScaler::restore_state(const NamedTensors& saved) {
  scale_.copy_(saved_tensor(saved, "scale"));
  clean_steps_.copy_(saved_tensor(saved, "clean_steps"));
}

}  // namespace composer::detail
