#include <composer/algorithms/augmix.h>

#include <algorithm>
#include <span>

#include <composer/algorithms/detail/byte_transform.h>
#include <composer/algorithms/detail/draws.h>

namespace composer {

AugMixDraw draw_augmix(const AugMixHparams& hparams, RandomStream& random) {
  if (hparams.width < 1) {
    throw ConfigError("augmix.width is {}; it must be at least 1", hparams.width);
  }
  const std::vector<double> weights = detail::draw_dirichlet(hparams.alpha, hparams.width, random);
  AugMixDraw draw{.share = detail::draw_beta(hparams.alpha, random)};
  draw.chains.reserve(weights.size());
  for (const double weight : weights) {
    const int depth = hparams.depth > 0 ? hparams.depth : 1 + static_cast<int>(random.below(3));
    draw.chains.push_back(
        {draw_image_ops(depth, hparams.augmentation_set, hparams.severity, random), weight});
  }
  return draw;
}

at::Tensor augmix(const at::Tensor& image, const AugMixDraw& draw) {
  at::Tensor result = apply_image_ops(image, {});
  std::vector<float> blend(result.numel());
  for (const AugMixDraw::Chain& chain : draw.chains) {
    const at::Tensor augmented = apply_image_ops(result, chain.ops);
    const auto* bytes = augmented.const_data_ptr<uint8_t>();
    const auto weight = static_cast<float>(chain.weight);
    for (float& sum : blend) sum += weight * static_cast<float>(*bytes++);
  }
  const auto share = static_cast<float>(draw.share);
  const std::span bytes(result.mutable_data_ptr<uint8_t>(), blend.size());
  std::ranges::transform(blend, bytes, bytes.begin(), [share](float mixed, uint8_t own) {
    const float level = ((1 - share) * static_cast<float>(own)) + (share * mixed);
    return static_cast<uint8_t>(std::clamp(level, 0.0F, 255.0F));
  });
  return result;
}

bool AugMix::match(Event event, const State& /*state*/) const {
  return event == Event::after_dataloader;
}

void AugMix::apply(Event /*event*/, State& state) { detail::refuse_masks(state.batch, name()); }

SampleTransform AugMix::sample_transform(const DataShape& data) const {
  const auto augment = [h = hparams()](const at::Tensor& image, RandomStream& random) {
    return augmix(image, draw_augmix(h, random));
  };
  return detail::through_bytes(data, augment, name());
}

}  // namespace composer
