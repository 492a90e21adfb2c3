#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include <composer/base/enum_names.h>
#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/holdout.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/datasets/text_mixins.h>
#include <composer/hparams/plugin.h>

namespace composer {

/// `stsb` is a regression, and the others are classifications.
enum class GlueTask : uint8_t { cola, mnli, mrpc, qnli, qqp, rte, sst2, stsb, wnli };

constexpr auto enum_names(GlueTask /*tag*/) {
  using enum GlueTask;
  return std::to_array<EnumName<GlueTask>>({{"cola", cola},
                                            {"mnli", mnli},
                                            {"mrpc", mrpc},
                                            {"qnli", qnli},
                                            {"qqp", qqp},
                                            {"rte", rte},
                                            {"sst2", sst2},
                                            {"stsb", stsb},
                                            {"wnli", wnli}});
}

struct COMPOSER_API GlueHparams {
  GlueTask task = GlueTask::cola;
  TextFiles files;
  int64_t max_seq_length = 256;
  Padding padding = Padding::max_length;
  int64_t max_network_retries = 10;
  Holdout holdout;
  Sampling sampling;
  SyntheticHparams synthetic;
  /// Allows a split without labels. It has no key, since `composer predict` sets it.
  bool for_prediction = false;

  void describe(Schema& s);
};

/// Batches have `input_ids`, `attention_mask` and `token_type_ids` of [rows, tokens]. Their second
/// field is `labels`, unless the split has none: classes, or for STS-B scores of [rows, 1].
struct COMPOSER_API Glue : Factory<Glue, Dataset, GlueHparams> {
  static constexpr PluginInfo info{"glue", "A task of the GLUE benchmark: sentences with labels"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

}  // namespace composer
