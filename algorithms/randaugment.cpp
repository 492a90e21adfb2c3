#include <composer/algorithms/randaugment.h>

#include <composer/algorithms/detail/byte_transform.h>

namespace composer {

at::Tensor randaugment(const at::Tensor& image, const RandAugmentHparams& hparams,
                       RandomStream& random) {
  return apply_image_ops(
      image, draw_image_ops(hparams.depth, hparams.augmentation_set, hparams.severity, random));
}

bool RandAugment::match(Event event, const State& /*state*/) const {
  return event == Event::fit_start || event == Event::after_dataloader;
}

void RandAugment::apply(Event event, State& state) {
  if (event == Event::after_dataloader) {
    detail::refuse_masks(state.batch, name());
    return;
  }
  const auto augment = [h = hparams()](const at::Tensor& image, RandomStream& random) {
    return randaugment(image, h, random);
  };
  const DataShape shape = state.train_data->shape();
  transform_.install(state, detail::through_bytes(shape, augment, name()), name());
}

}  // namespace composer
