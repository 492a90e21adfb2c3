#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include <composer/base/enum_names.h>
#include <composer/base/export.h>

namespace composer {

/// How random inputs relate to their targets.
enum class SyntheticDataType : uint8_t {
  /// Standard normal inputs that say nothing of their targets.
  gaussian,
  /// Inputs from which a model can learn their targets.
  separable,
};

/// What a target is: an int64 class, a float32 one-hot class, or float32 numbers to predict.
enum class SyntheticLabelType : uint8_t { classification_int, classification_one_hot, regression };

/// Where random samples are held. `cuda` is the current GPU.
enum class PoolDevice : uint8_t { cpu, cuda };

/// PyTorch's memory formats. New samples are contiguous, so `preserve_format` keeps them so.
enum class PoolFormat : uint8_t {
  contiguous_format,
  channels_last,
  channels_last_3d,
  preserve_format,
};

constexpr auto enum_names(SyntheticDataType) {
  using enum SyntheticDataType;
  return std::to_array<EnumName<SyntheticDataType>>(
      {{"gaussian", gaussian}, {"separable", separable}});
}

constexpr auto enum_names(SyntheticLabelType) {
  using enum SyntheticLabelType;
  return std::to_array<EnumName<SyntheticLabelType>>(
      {{"classification_int", classification_int},
       {"classification_one_hot", classification_one_hot},
       {"regression", regression}});
}

constexpr auto enum_names(PoolDevice) {
  using enum PoolDevice;
  return std::to_array<EnumName<PoolDevice>>({{"cpu", cpu}, {"cuda", cuda}, {"gpu", cuda}});
}

constexpr auto enum_names(PoolFormat) {
  using enum PoolFormat;
  return std::to_array<EnumName<PoolFormat>>({{"contiguous_format", contiguous_format},
                                              {"channels_last", channels_last},
                                              {"channels_last_3d", channels_last_3d},
                                              {"preserve_format", preserve_format}});
}

/// What the samples of a synthetic dataset look like.
struct COMPOSER_API SyntheticSamples {
  /// The dataset's length.
  int64_t size = 0;
  /// Of one input.
  std::vector<int64_t> data_shape;
  /// For classification only.
  std::optional<int64_t> num_classes;
  /// Of one target. If empty, a class is a scalar and a regression target has one value. One-hot
  /// labels put the classes in front of this shape.
  std::vector<int64_t> label_shape;
  SyntheticDataType data_type = SyntheticDataType::gaussian;
  SyntheticLabelType label_type = SyntheticLabelType::classification_int;
  /// Selects other samples from the same distribution.
  bool is_train = true;
};

namespace detail {

// These throw ConfigError if no such inputs or labels can be made, or not in that format.

void check_synthetic_inputs(const SyntheticSamples& samples);
void check_synthetic_labels(const SyntheticSamples& samples);
void check_synthetic_format(const SyntheticSamples& samples, PoolFormat format);

}  // namespace detail
}  // namespace composer
