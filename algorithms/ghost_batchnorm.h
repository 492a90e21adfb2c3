#pragma once

#include <cstdint>

#include <torch/nn/module.h>

#include <composer/algorithms/detail/surgery_algorithm.h>

namespace composer {

struct COMPOSER_API GhostBatchNormHparams {
  int64_t ghost_batch_size = 32;

  void describe(Schema& s);
};

/// Makes each BatchNorm train on parts of the batch, one at a time (Hoffer et al., 2017). Returns
/// how many layers it changed.
COMPOSER_API int64_t apply_ghost_batchnorm(torch::nn::Module& network,
                                           const GhostBatchNormHparams& hparams = {});

class COMPOSER_API GhostBatchNorm
    : public detail::SurgeryAlgorithm<GhostBatchNorm, GhostBatchNormHparams,
                                      detail::SurgeryPriority::ghost_batchnorm> {
 public:
  static constexpr PluginInfo info{"ghost_batchnorm", "Normalises small parts of a batch apart"};
  using SurgeryAlgorithm::SurgeryAlgorithm;

  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
};

}  // namespace composer
