#pragma once

#include <cstdint>
#include <memory>

#include <composer/models/towers.h>
#include <composer/nn/layer.h>

namespace composer::detail {

struct Tower {
  std::shared_ptr<nn::Layer> layer;
  int64_t outputs;
};

/// Its linear layers start with Xavier-uniform weights and zero biases.
Tower build_tower(const TowerHparams& hparams, int64_t inputs);

}  // namespace composer::detail
