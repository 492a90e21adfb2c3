#pragma once

#include <cstdint>
#include <memory>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/file_mixins.h>
#include <composer/datasets/holdout.h>
#include <composer/datasets/residence.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API MnistHparams {
  bool is_train = true;
  int64_t max_shift = 0;
  bool flip = false;
  DataFiles files;
  Holdout holdout;
  Sampling sampling;
  Residence residence;
  SyntheticHparams synthetic;

  void describe(Schema& s);
};

/// Inputs are [1, 28, 28], scaled to [0, 1].
struct COMPOSER_API Mnist : Factory<Mnist, Dataset, MnistHparams> {
  static constexpr PluginInfo info{"mnist", "Handwritten digits: 28 x 28, grey, 10 classes"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

/// Has the format, the sizes and the preprocessing of Mnist.
struct COMPOSER_API FashionMnist : Factory<FashionMnist, Dataset, MnistHparams> {
  static constexpr PluginInfo info{"fashion_mnist", "Clothes: 28 x 28, grey, 10 classes"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

}  // namespace composer
