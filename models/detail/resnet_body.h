#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <composer/core/stateful.h>
#include <composer/models/resnet.h>
#include <composer/nn/layers.h>

namespace composer::detail {

/// One of torchvision's ResNets, up to its last stage.
struct ResNetBody {
  static constexpr int64_t stem_width = 64;

  ResNetName name = ResNetName::resnet50;
  int64_t groups = 1;
  int64_t width_per_group = stem_width;
  /// The last two stages dilate in place of their strides, so images shrink by 8 and not by 32.
  bool dilated = false;

  bool has_bottlenecks() const;
  /// The channels of the last stage.
  int64_t outputs() const;
  /// What torchvision and timm call it, such as `resnext50_32x4d`.
  std::string architecture() const;

  /// Leaves the convolutions' weights unset: drawing them is most of the time that this would take.
  std::shared_ptr<nn::Sequential> make(int64_t channels) const;
};

/// The ResNet whose blocks these tensors fill, if any.
std::optional<ResNetName> resnet_name_of(const NamedTensors& tensors);

/// A 3x3 convolution without bias that keeps the size of an image.
nn::Conv2dOptions dilated_conv(int64_t inputs, int64_t outputs, int64_t dilation);

}  // namespace composer::detail
