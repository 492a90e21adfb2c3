#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <composer/models/model_options.h>

namespace composer {

struct COMPOSER_API ViTSmallPatch16Hparams {
  std::optional<int64_t> image_size;
  std::optional<int64_t> channels;
  double dropout = 0;
  double embedding_dropout = 0;
  int64_t depth = 12;
  ModelOptions common;

  void describe(Schema& s);
};

/// ViT-S/16, with the parameter names of vit_pytorch 0.27. It takes images of any size: they are
/// resized to the nearest whole patches, and the position embedding is resized to match.
struct COMPOSER_API ViTSmallPatch16 : Factory<ViTSmallPatch16, Model, ViTSmallPatch16Hparams> {
  static constexpr PluginInfo info{"vit_small_patch16",
                                   "A small vision transformer over patches of 16x16"};
  static std::shared_ptr<Model> build(const ViTSmallPatch16Hparams& hparams, const DataShape& data);
};

}  // namespace composer
