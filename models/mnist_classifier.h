#pragma once

#include <memory>

#include <composer/models/model_options.h>

namespace composer {

/// Parameters have the names of Composer's model: conv1, conv2, bn, fc1 and fc2.
struct COMPOSER_API MnistClassifier : Factory<MnistClassifier, Model, ModelOptions> {
  static constexpr PluginInfo info{"mnist_classifier",
                                   "Two convolutions and two linear layers, for small images"};
  static std::shared_ptr<Model> build(const ModelOptions& hparams, const DataShape& data);
};

}  // namespace composer
