#include <composer/algorithms/cutout.h>

#include <algorithm>

#include <ATen/ATen.h>

#include <composer/algorithms/detail/batch_fields.h>
#include <composer/algorithms/detail/draws.h>

namespace composer {

std::vector<ImageBox> draw_cutout(const at::Tensor& images, const CutOutHparams& hparams,
                                  RandomStream& random) {
  const int64_t height = images.size(-2);
  const int64_t width = images.size(-1);
  const auto length = static_cast<int64_t>(std::min(height, width) * hparams.length);
  const auto draw_along = [&](int64_t side) {
    return detail::draw_stretch(side, length, hparams.uniform_sampling, random);
  };
  std::vector<ImageBox> holes(hparams.num_holes);
  for (ImageBox& hole : holes) {
    const detail::Stretch rows = draw_along(height);
    hole = detail::box_of(rows, draw_along(width));
  }
  return holes;
}

at::Tensor cutout(const at::Tensor& images, std::span<const ImageBox> holes) {
  at::Tensor result = images.clone();
  for (const ImageBox& hole : holes) hole.of(result).zero_();
  return result;
}

bool CutOut::match(Event event, const State& /*state*/) const {
  return event == Event::fit_start || event == Event::after_dataloader;
}

void CutOut::apply(Event event, State& state) {
  const FieldKey key = hparams().input_key;
  if (event == Event::fit_start) {
    detail::require_image_data(state, key, name());
    return;
  }
  const at::Tensor images = detail::images_in(state.batch, key, name());
  RandomStream random(state.random_key(name()));
  state.batch.set(key, cutout(images, draw_cutout(images, hparams(), random)));
}

}  // namespace composer
