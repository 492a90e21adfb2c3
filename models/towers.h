// The backbone and the heads of masknet, with the-algorithm-ml's keys.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <composer/base/export.h>
#include <composer/hparams/schema.h>

namespace composer {

struct COMPOSER_API TowerBatchNorm {
  bool affine = true;
  double momentum = 0.1;

  void describe(Schema& s);
};

struct COMPOSER_API TowerDropout {
  double rate = 0.1;

  void describe(Schema& s);
};

/// Linear layers, with a ReLU after each but the last.
struct COMPOSER_API MlpTower {
  std::vector<int64_t> layer_sizes;
  std::optional<TowerBatchNorm> batch_norm;
  std::optional<TowerDropout> dropout;
  bool final_layer_activation = false;

  void describe(Schema& s);
};

/// LayerNorm(Linear(h * mask)), where the mask is Linear(ReLU(Linear(x))) of the tower's input x
/// (Wang, She and Zhang, 2021).
struct COMPOSER_API MaskBlockHparams {
  int64_t output_size = 0;
  std::optional<int64_t> aggregation_size;
  std::optional<double> reduction_factor;
  bool input_layer_norm = false;

  void describe(Schema& s);
};

/// Mask blocks, in series or side by side, and perhaps an MLP after them.
struct COMPOSER_API MaskTower {
  std::vector<MaskBlockHparams> mask_blocks;
  bool use_parallel = false;
  std::optional<MlpTower> mlp;

  void describe(Schema& s);
};

/// At most one member is set.
struct COMPOSER_API TowerHparams {
  std::optional<MlpTower> mlp_config;
  std::optional<MaskTower> mask_net_config;

  void describe(Schema& s);
  bool is_set() const { return mlp_config || mask_net_config; }
};

}  // namespace composer
