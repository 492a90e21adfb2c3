#pragma once

#include <memory>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/file_mixins.h>
#include <composer/datasets/holdout.h>
#include <composer/datasets/residence.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API CifarHparams {
  bool is_train = true;
  DataFiles files;
  Holdout holdout;
  Sampling sampling;
  Residence residence;
  SyntheticHparams synthetic;
  FfcvHparams ffcv;

  void describe(Schema& s);
};

/// Inputs are [3, 32, 32] and normalised. Training images are shifted by up to 4 pixels and
/// flipped at random.
struct COMPOSER_API Cifar10 : Factory<Cifar10, Dataset, CifarHparams> {
  static constexpr PluginInfo info{"cifar10", "Small photographs: 32 x 32, colour, 10 classes"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

/// Has the sizes and the augmentation of Cifar10. Targets are the fine labels.
struct COMPOSER_API Cifar100 : Factory<Cifar100, Dataset, CifarHparams> {
  static constexpr PluginInfo info{"cifar100", "Small photographs: 32 x 32, colour, 100 classes"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

}  // namespace composer
