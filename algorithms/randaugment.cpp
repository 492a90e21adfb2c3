#include <composer/algorithms/randaugment.h>

#include <composer/algorithms/detail/byte_transform.h>

namespace composer {

at::Tensor randaugment(const at::Tensor& image, const RandAugmentHparams& hparams,
                       RandomStream& random) {
  return apply_image_ops(
      image, draw_image_ops(hparams.depth, hparams.augmentation_set, hparams.severity, random));
}

bool RandAugment::match(Event event, const State& /*state*/) const {
  return event == Event::after_dataloader;
}

void RandAugment::apply(Event /*event*/, State& state) {
  detail::refuse_masks(state.batch, name());
}

SampleTransform RandAugment::sample_transform(const DataShape& data) const {
  const auto augment = [h = hparams()](const at::Tensor& image, RandomStream& random) {
    return randaugment(image, h, random);
  };
  return detail::through_bytes(data, augment, name());
}

}  // namespace composer
