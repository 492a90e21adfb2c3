#pragma once

#include <memory>

#include <composer/models/model_options.h>

namespace composer {

struct COMPOSER_API EfficientNetB0Hparams {
  double drop_connect_rate = 0.2;
  ModelOptions common;

  void describe(Schema& s);
};

/// Composer's EfficientNet-B0, with its parameter names.
struct COMPOSER_API EfficientNetB0 : Factory<EfficientNetB0, Model, EfficientNetB0Hparams> {
  static constexpr PluginInfo info{"efficientnetb0",
                                   "A small network of depthwise convolutions for 224x224 images"};
  static std::shared_ptr<Model> build(const EfficientNetB0Hparams& hparams, const DataShape& data);
};

}  // namespace composer
