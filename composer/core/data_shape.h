#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <composer/core/tokenizer.h>

namespace composer {

struct FeatureLayout;

/// What a dataset knows of its samples, so that a model's hparams need not repeat it.
struct DataShape {
  /// Of one sample. Empty if unknown.
  std::vector<int64_t> input;
  /// For classification.
  std::optional<int64_t> num_classes;
  /// For regression: the values to predict for one sample.
  std::optional<int64_t> num_targets;
  /// For segmentation: each pixel has a label.
  bool labels_per_pixel = false;
  /// For images, by channel: an input is (byte / 255 - mean) / deviation. Empty if unknown.
  std::vector<float> pixel_mean;
  std::vector<float> pixel_deviation;
  /// For text, which leaves `input` empty: the tokens of the longest sample, and what made them.
  /// Synthetic text has no tokenizer.
  std::optional<int64_t> sequence_length;
  std::shared_ptr<const Tokenizer> tokenizer;
  /// For a recommender.
  std::shared_ptr<const FeatureLayout> features;
};

}  // namespace composer
