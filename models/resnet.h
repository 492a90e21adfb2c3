#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <composer/base/enum_names.h>
#include <composer/models/model_options.h>

namespace composer {

/// torchvision's depths. From resnet50 on, the blocks are bottlenecks.
enum class ResNetName : uint8_t { resnet18, resnet34, resnet50, resnet101, resnet152 };

constexpr auto enum_names(ResNetName /*tag*/) {
  return std::to_array<EnumName<ResNetName>>({
      {"resnet18", ResNetName::resnet18},
      {"resnet34", ResNetName::resnet34},
      {"resnet50", ResNetName::resnet50},
      {"resnet101", ResNetName::resnet101},
      {"resnet152", ResNetName::resnet152},
  });
}

struct COMPOSER_API ResNetHparams {
  std::optional<ResNetName> model_name;
  int64_t groups = 1;
  int64_t width_per_group = 64;
  std::optional<std::string> weights;
  bool pretrained = false;
  bool new_head = false;
  ModelOptions common;

  void describe(Schema& s);
};

/// torchvision's ResNets, with its parameter names. Building one with `weights` may download them.
struct COMPOSER_API ResNet : Factory<ResNet, Model, ResNetHparams> {
  static constexpr PluginInfo info{"resnet", "A residual network for images of about 224x224"};
  static std::shared_ptr<Model> build(const ResNetHparams& hparams, const DataShape& data);
};

}  // namespace composer
