#pragma once

#include <array>
#include <cstdint>
#include <span>

#include <composer/base/enum_names.h>
#include <composer/core/algorithm.h>
#include <composer/core/shards.h>

namespace composer {

/// What the threshold limits.
enum class ClippingType : uint8_t {
  /// Scales all gradients together, to a joint L2 norm of at most the threshold.
  norm,
  /// Clamps each element.
  value,
  /// Limits each output row's gradient to the threshold times the norm of its weights (Brock et
  /// al., 2021).
  adaptive,
};

constexpr auto enum_names(ClippingType /*tag*/) {
  return std::to_array<EnumName<ClippingType>>({{"norm", ClippingType::norm},
                                                {"value", ClippingType::value},
                                                {"adaptive", ClippingType::adaptive}});
}

/// Clips the parameters' dense gradients in place, without waiting for the device.
COMPOSER_API void clip_gradients(std::span<const at::Tensor> parameters, ClippingType type,
                                 double threshold, const Shards& shards = {});

struct GradientClippingHparams {
  ClippingType clipping_type = ClippingType::norm;
  double clipping_threshold = 0;

  void describe(Schema& s) {
    s.field("clipping_type", clipping_type,
            "Limit the joint norm, each element, or each row relative to its weights")
        .required();
    s.field("clipping_threshold", clipping_threshold, "The limit").required().above(0);
  }
};

class COMPOSER_API GradientClipping
    : public Plugin<GradientClipping, Algorithm, GradientClippingHparams> {
 public:
  static constexpr PluginInfo info{"gradient_clipping", "Limits the gradients before each update"};
  using Plugin::Plugin;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
};

}  // namespace composer
