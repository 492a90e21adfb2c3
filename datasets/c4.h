#pragma once

#include <cstdint>
#include <memory>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/datasets/text_mixins.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API C4Hparams {
  TextFiles files;
  int64_t num_samples = 0;
  int64_t max_seq_len = 0;
  GroupMethod group_method = GroupMethod::concat;
  bool mlm = false;
  double mlm_probability = 0.15;
  int64_t shuffle_buffer_size = 10'000;
  int64_t seed = 5;
  Sampling sampling;
  SyntheticHparams synthetic;

  void describe(Schema& s);
};

/// Batches are those of Lm.
struct COMPOSER_API C4 : Factory<C4, Dataset, C4Hparams> {
  static constexpr PluginInfo info{"c4", "A local copy of the C4 corpus, for a language model"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

}  // namespace composer
