#pragma once

#include <memory>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/file_mixins.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API Cifar10Hparams {
  bool is_train = true;
  DataFiles files;
  Sampling sampling;
  SyntheticHparams synthetic;
  FfcvHparams ffcv;

  void describe(Schema& s);
};

/// Inputs are [3, 32, 32] and normalised. Training images are shifted by up to 4 pixels and
/// flipped at random.
struct COMPOSER_API Cifar10 : Factory<Cifar10, Dataset, Cifar10Hparams> {
  static constexpr PluginInfo info{"cifar10", "Small photographs: 32 x 32, colour, 10 classes"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

}  // namespace composer
