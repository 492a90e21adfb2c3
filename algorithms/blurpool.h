#pragma once

#include <cstdint>

#include <torch/nn/module.h>

#include <composer/algorithms/detail/surgery_algorithm.h>

namespace composer {

struct COMPOSER_API BlurPoolHparams {
  bool replace_convs = true;
  bool replace_maxpools = true;
  bool blur_first = true;
  int64_t min_channels = 16;

  void describe(Schema& s);
};

/// Blurs wherever a strided convolution or a max-pool shrinks the image (Zhang, 2019). Returns how
/// many layers it changed.
COMPOSER_API int64_t apply_blurpool(torch::nn::Module& network,
                                    const BlurPoolHparams& hparams = {});

class COMPOSER_API BlurPool : public detail::SurgeryAlgorithm<BlurPool, BlurPoolHparams,
                                                              detail::SurgeryPriority::blurpool> {
 public:
  static constexpr PluginInfo info{"blurpool", "Blurs before each downsampling, against aliasing"};
  using SurgeryAlgorithm::SurgeryAlgorithm;

  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
};

}  // namespace composer
