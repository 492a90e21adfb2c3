#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>

#include <composer/base/enum_names.h>
#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/file_mixins.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/hparams/plugin.h>

namespace composer {

/// Only `train` is augmented, and `test` has no labels.
enum class Ade20kSplit : uint8_t { train, val, test };

constexpr auto enum_names(Ade20kSplit /*tag*/) {
  using enum Ade20kSplit;
  return std::to_array<EnumName<Ade20kSplit>>({{"train", train}, {"val", val}, {"test", test}});
}

struct COMPOSER_API Ade20kHparams {
  std::optional<std::filesystem::path> datadir;
  Ade20kSplit split = Ade20kSplit::train;
  int64_t base_size = 512;
  double min_resize_scale = 0.5;
  double max_resize_scale = 2.0;
  int64_t final_size = 512;
  bool ignore_background = true;
  ImageReading reading;
  Sampling sampling;
  SyntheticHparams synthetic;

  void describe(Schema& s);
};

/// Inputs are [3, final_size, final_size] and normalised. Targets are [final_size, final_size],
/// with -1 for a pixel to ignore. The test split has none.
struct COMPOSER_API Ade20k : Factory<Ade20k, Dataset, Ade20kHparams> {
  static constexpr PluginInfo info{"ade20k", "Scenes with one of 150 classes for each pixel"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

}  // namespace composer
