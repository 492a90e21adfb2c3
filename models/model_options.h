#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <composer/base/export.h>
#include <composer/core/model.h>
#include <composer/hparams/plugin.h>
#include <composer/metrics/losses.h>
#include <composer/models/initializers.h>
#include <composer/nn/layer.h>

namespace composer {

/// A mixin of every model's hparams: its task, and its first weights.
struct COMPOSER_API ModelOptions {
  std::optional<int64_t> num_classes;
  std::optional<Loss> loss_name;
  std::vector<Initializer> initializers;

  void describe(Schema& s);

  /// How many values the network must give for one sample, if the hparams or the dataset say.
  /// Throws ConfigError if the two disagree.
  std::optional<int64_t> known_outputs(const DataShape& data) const;
  /// Also throws if neither says.
  int64_t outputs(const DataShape& data) const;

  /// Applies the initializers, and makes a Classifier or a Regressor, as the loss demands.
  std::shared_ptr<Model> make_model(const std::shared_ptr<nn::Layer>& network,
                                    const DataShape& data, bool is_pretrained = false) const;
};

}  // namespace composer
