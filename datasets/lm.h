#pragma once

#include <cstdint>
#include <memory>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/holdout.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/datasets/text_mixins.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API LmHparams {
  TextFiles files;
  Documents documents;
  int64_t max_seq_length = 1024;
  GroupMethod group_method = GroupMethod::concat;
  bool use_masked_lm = false;
  double mlm_probability = 0.15;
  int64_t num_tokens = 0;
  double subsample_ratio = 1;
  int64_t seed = 5;
  Holdout holdout;
  Sampling sampling;
  SyntheticHparams synthetic;

  void describe(Schema& s);
};

/// Batches have `input_ids` and `labels`, which are not shifted, of [rows, max_seq_length].
struct COMPOSER_API Lm : Factory<Lm, Dataset, LmHparams> {
  static constexpr PluginInfo info{"lm", "Text for a causal or masked language model"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

}  // namespace composer
