#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/file_mixins.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API ImageNetHparams {
  bool is_train = true;
  std::optional<std::filesystem::path> datadir;
  int64_t resize_size = -1;
  int64_t crop_size = 224;
  ImageReading reading;
  Sampling sampling;
  SyntheticHparams synthetic;
  FfcvHparams ffcv;
  bool ffcv_cpu_only = false;

  void describe(Schema& s);
};

/// Inputs are [3, crop_size, crop_size] and normalised. The dataset names its classes.
struct COMPOSER_API ImageNet : Factory<ImageNet, Dataset, ImageNetHparams> {
  static constexpr PluginInfo info{"imagenet", "Photographs of 1,000 classes, in train/ and val/"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

}  // namespace composer
