#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/enum_names.h>
#include <composer/base/export.h>
#include <composer/core/model.h>
#include <composer/embedding/table_hparams.h>
#include <composer/hparams/plugin.h>
#include <composer/models/towers.h>

namespace composer {

/// What the tasks' towers are given: the input, the backbone's output, or both.
enum class MultiTaskType : uint8_t { share_none, share_all, share_partial };

constexpr auto enum_names(MultiTaskType /*tag*/) {
  using enum MultiTaskType;
  return std::to_array<EnumName<MultiTaskType>>(
      {{"share_none", share_none}, {"share_all", share_all}, {"share_partial", share_partial}});
}

/// How masknet scales the dense and binary features.
struct COMPOSER_API InputNormHparams {
  bool batch_norm = true;
  std::optional<double> momentum;
  double clip_magnitude = 5;
  bool layer_norm = true;

  void describe(Schema& s);
};

/// One yes-or-no question that masknet answers, with its head.
struct COMPOSER_API RankingTask {
  std::string name;
  TowerHparams tower;
  double pos_weight = 1;
  double pos_downsampling_rate = 1;
  double neg_downsampling_rate = 1;
  double serving_weight = 1;

  void describe(Schema& s);
};

struct COMPOSER_API MaskNetHparams {
  std::vector<RankingTask> tasks;
  std::optional<TowerHparams> backbone;
  std::optional<MultiTaskType> multi_task_type;
  std::optional<EmbeddingsHparams> embeddings;
  InputNormHparams input_norm;
  std::optional<int64_t> dense_in_features;
  std::optional<int64_t> binary_in_features;

  void describe(Schema& s);
};

/// the-algorithm-ml's heavy ranker. Its outputs are `logits`, `probabilities` and
/// `calibrated_probabilities` [B, tasks], and `score` [B], the weighted sum of the last.
struct COMPOSER_API MaskNet : Factory<MaskNet, Model, MaskNetHparams> {
  static constexpr PluginInfo info{"masknet", "Predicts several kinds of engagement at once"};
  static std::shared_ptr<Model> build(const MaskNetHparams& hparams, const DataShape& data);
};

}  // namespace composer
