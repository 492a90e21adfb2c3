#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include <composer/base/enum_names.h>
#include <composer/models/model_options.h>

namespace composer {

/// resnet_9 is David Page's network, and the others are those of He et al.
enum class ResNetCifarName : uint8_t { resnet_9, resnet_20, resnet_56 };

constexpr auto enum_names(ResNetCifarName /*tag*/) {
  return std::to_array<EnumName<ResNetCifarName>>({
      {"resnet_9", ResNetCifarName::resnet_9},
      {"resnet_20", ResNetCifarName::resnet_20},
      {"resnet_56", ResNetCifarName::resnet_56},
  });
}

struct ResNetCifarHparams {
  ResNetCifarName model_name = ResNetCifarName::resnet_20;
  ModelOptions common;

  void describe(Schema& s) {
    s.field("model_name", model_name, "The depth").required();
    s.mixin(common);
  }
};

/// The CIFAR networks of He et al. (2015), and David Page's shallow and wide one. Parameters have
/// the names of Composer's models.
struct COMPOSER_API ResNetCifar : Factory<ResNetCifar, Model, ResNetCifarHparams> {
  static constexpr PluginInfo info{"resnet_cifar", "A residual network for images of about 32x32"};
  static std::shared_ptr<Model> build(const ResNetCifarHparams& hparams, const DataShape& data);
};

}  // namespace composer
