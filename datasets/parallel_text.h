#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/holdout.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/datasets/text_mixins.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API ParallelTextHparams {
  TextFiles files;
  std::string source_column = "source";
  std::string target_column = "target";
  std::optional<std::filesystem::path> source_file;
  std::optional<std::filesystem::path> target_file;
  int64_t max_seq_length = 256;
  bool truncate = false;
  Padding padding = Padding::longest;
  Holdout holdout;
  Sampling sampling;
  SyntheticHparams synthetic;

  void describe(Schema& s);
};

/// Batches have `src.ids`, which end in the end id, and `src.paddings`; `tgt.ids`, which start with
/// the begin id, `tgt.labels`, which are one ahead, `tgt.paddings` and `tgt.weights`. Without
/// targets, `tgt.ids` is the begin id alone, and there are no labels or weights.
struct COMPOSER_API ParallelText : Factory<ParallelText, Dataset, ParallelTextHparams> {
  static constexpr PluginInfo info{"parallel_text", "Pairs of a source text and a target text"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

}  // namespace composer
