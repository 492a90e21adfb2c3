#include <composer/algorithms/mixup.h>

#include <algorithm>

#include <ATen/ATen.h>

#include <composer/algorithms/detail/draws.h>
#include <composer/algorithms/detail/mixed_targets.h>

namespace composer {

Pairing draw_mixup(int64_t samples, double alpha, RandomStream& random) {
  const double share = detail::draw_beta(alpha, random);
  return {at::tensor(detail::draw_order(samples, random)), std::min(share, 1 - share)};
}

bool MixUp::match(Event event, const State& /*state*/) const {
  return event == Event::before_train_batch ||
         (event == Event::after_loss && hparams().interpolate_loss);
}

void MixUp::apply(Event event, State& state) {
  const MixUpHparams& h = hparams();
  if (event == Event::after_loss) {
    detail::interpolate_loss(state, h.target_key, share_);
    return;
  }
  detail::check_mixable(state.batch, name());
  const at::Tensor inputs = state.batch[h.input_key];
  if (!inputs.is_floating_point()) {
    throw ConfigError(
        "mixup needs floating-point inputs, but these are of type {}; convert them, or remove the "
        "algorithm",
        c10::toString(inputs.scalar_type()));
  }
  RandomStream random(state.random_key(name()));
  const Pairing pairing = draw_mixup(inputs.size(0), h.alpha, random);
  share_ = pairing.share;
  state.batch.set(h.input_key, mix_values(inputs, pairing));
  if (h.interpolate_loss) {
    detail::add_partner_targets(state.batch, h.target_key, pairing);
  } else {
    detail::mix_targets(state.batch, h.target_key, pairing);
  }
}

std::optional<std::string> MixUp::conflict_with(const Algorithm& other) const {
  return detail::interpolation_conflict(*this, other);
}

}  // namespace composer
