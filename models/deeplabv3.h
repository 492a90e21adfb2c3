#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <composer/metrics/segmentation.h>
#include <composer/models/resnet.h>

namespace composer {

struct COMPOSER_API DeepLabV3Hparams {
  ResNetName backbone_arch = ResNetName::resnet101;
  /// As ResNetHparams::weights.
  std::optional<std::string> backbone_weights;
  bool use_plus = true;
  bool sync_bn = true;
  SegmenterHparams task;
  std::optional<int64_t> num_classes;
  std::vector<Initializer> initializers;

  void describe(Schema& s);
};

/// torchvision's ResNet, dilated, as `backbone`, and mmsegmentation's head as `classifier`, with
/// their parameter names.
struct COMPOSER_API DeepLabV3 : Factory<DeepLabV3, Model, DeepLabV3Hparams> {
  static constexpr PluginInfo info{"deeplabv3", "Gives each pixel of an image a class"};
  static std::shared_ptr<Model> build(const DeepLabV3Hparams& hparams, const DataShape& data);
};

}  // namespace composer
