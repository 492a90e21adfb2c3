#include <composer/algorithms/cutmix.h>

#include <cmath>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/algorithms/detail/batch_fields.h>
#include <composer/algorithms/detail/draws.h>
#include <composer/algorithms/detail/mixed_targets.h>

namespace composer {

CutMixDraw draw_cutmix(const at::Tensor& images, const CutMixHparams& hparams,
                       RandomStream& random) {
  const at::Tensor partners = at::tensor(detail::draw_order(images.size(0), random));
  const double fraction = std::sqrt(1 - detail::draw_beta(hparams.alpha, random));
  const auto draw_along = [&](int64_t side) {
    const auto length = static_cast<int64_t>(side * fraction);
    return detail::draw_stretch(side, length, hparams.uniform_sampling, random);
  };
  const detail::Stretch rows = draw_along(images.size(-2));
  const ImageBox box = detail::box_of(rows, draw_along(images.size(-1)));
  const auto area = static_cast<double>(images.size(-2) * images.size(-1));
  return {{partners, static_cast<double>(box.height * box.width) / area}, box};
}

at::Tensor cutmix(const at::Tensor& images, const CutMixDraw& draw) {
  at::Tensor result = images.clone();
  draw.box.of(result).copy_(draw.box.of(detail::select_samples(images, draw.pairing.partners)));
  return result;
}

bool CutMix::match(Event event, const State& /*state*/) const {
  return event == Event::fit_start || event == Event::before_train_batch ||
         (event == Event::after_loss && hparams().interpolate_loss);
}

void CutMix::apply(Event event, State& state) {
  if (event == Event::fit_start) detail::require_image_data(state, hparams().input_key, name());
  if (event == Event::before_train_batch) mix(state);
  if (event == Event::after_loss) detail::interpolate_loss(state, hparams().target_key, share_);
}

void CutMix::mix(State& state) {
  const CutMixHparams& h = hparams();
  Batch& batch = state.batch;
  detail::check_mixable(batch, name());
  const at::Tensor images = detail::images_in(batch, h.input_key, name());
  RandomStream random(state.random_key(name()));
  const CutMixDraw draw = draw_cutmix(images, h, random);
  const auto paste = [&](const at::Tensor& field) { return cutmix(field, draw); };
  share_ = draw.pairing.share;
  batch.set(h.input_key, paste(images));

  const at::Tensor targets = batch.class_targets(h.target_key).labels;
  if (detail::is_per_pixel(batch, h.target_key, images)) {
    if (h.interpolate_loss) {
      throw ConfigError(
          "cutmix.interpolate_loss: per-pixel targets are pasted, which leaves no two losses to "
          "mix; set it to false");
    }
    batch.set(h.target_key, detail::changed_field(batch, h.target_key, paste));
  } else if (targets.dim() > 2 && !targets.is_floating_point()) {
    throw ConfigError(
        "cutmix cannot paste one box into images {} and masks {}; give them the same height and "
        "width",
        images.sizes(), targets.sizes());
  } else if (h.interpolate_loss) {
    detail::add_partner_targets(batch, h.target_key, draw.pairing);
  } else {
    detail::mix_targets(batch, h.target_key, draw.pairing);
  }
}

std::optional<std::string> CutMix::conflict_with(const Algorithm& other) const {
  return detail::interpolation_conflict(*this, other);
}

}  // namespace composer
