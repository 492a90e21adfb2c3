#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <composer/base/export.h>
#include <composer/core/model.h>
#include <composer/embedding/table_hparams.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API DLRMHparams {
  EmbeddingsHparams embeddings;
  std::optional<int64_t> dense_in_features;
  std::vector<int64_t> dense_arch_layer_sizes;
  std::vector<int64_t> over_arch_layer_sizes;

  void describe(Schema& s);
};

/// Naumov et al., 2019, with the parameters and names of TorchRec's DLRM. Its outputs are `logits`
/// and `probabilities` [B, tasks].
struct COMPOSER_API DLRM : Factory<DLRM, Model, DLRMHparams> {
  static constexpr PluginInfo info{"dlrm",
                                   "Predicts clicks from the dot products of features' embeddings"};
  static std::shared_ptr<Model> build(const DLRMHparams& hparams, const DataShape& data);
};

}  // namespace composer
