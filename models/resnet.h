#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include <composer/base/enum_names.h>
#include <composer/models/model_options.h>

namespace composer {

enum class ResNetName : uint8_t { resnet18, resnet34, resnet50, resnet101, resnet152 };

constexpr auto enum_names(ResNetName /*unused*/) {
  return std::to_array<EnumName<ResNetName>>({
      {"resnet18", ResNetName::resnet18},
      {"resnet34", ResNetName::resnet34},
      {"resnet50", ResNetName::resnet50},
      {"resnet101", ResNetName::resnet101},
      {"resnet152", ResNetName::resnet152},
  });
}

struct COMPOSER_API ResNetHparams {
  ResNetName model_name = ResNetName::resnet50;
  int64_t groups = 1;
  int64_t width_per_group = 64;
  bool pretrained = false;
  ModelOptions common;

  void describe(Schema& s);
};

/// torchvision's ResNets, with its parameter names, so that `load_path` takes its weights.
struct COMPOSER_API ResNet : Factory<ResNet, Model, ResNetHparams> {
  static constexpr PluginInfo info{"resnet", "A residual network for images of about 224x224"};
  static std::shared_ptr<Model> build(const ResNetHparams& hparams, const DataShape& data);
};

}  // namespace composer
