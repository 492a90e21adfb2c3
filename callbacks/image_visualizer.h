#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include <composer/base/enum_names.h>
#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

/// `segmentation` adds the true and the predicted class of each pixel.
enum class ImageMode : uint8_t { input, segmentation };

constexpr auto enum_names(ImageMode /*tag*/) {
  return std::to_array<EnumName<ImageMode>>(
      {{"input", ImageMode::input}, {"segmentation", ImageMode::segmentation}});
}

struct COMPOSER_API ImageVisualizerHparams {
  Time interval = 100_ba;
  ImageMode mode = ImageMode::input;
  int64_t num_images = 8;
  bool channels_last = false;
  std::string input_key = "0";
  std::string target_key = "1";
  std::optional<std::string> folder;

  void describe(Schema& s);
};

/// Shows what the model receives, after every augmentation, in training and at the start of each
/// evaluation. Each grid goes to the loggers and into a PNG file.
class COMPOSER_API ImageVisualizer
    : public Plugin<ImageVisualizer, Callback, ImageVisualizerHparams> {
 public:
  static constexpr PluginInfo info{"image_visualizer", "Draws a grid of a batch's first images"};
  explicit ImageVisualizer(const ImageVisualizerHparams& settings = {},
                           const Context& context = {});

  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return !due_; }

 private:
  void show(const State& state, const std::string& key);
  Image draw(const State& state, const std::string& key, const at::Tensor& images) const;

  std::filesystem::path run_folder_;
  bool due_ = false;
  bool complained_ = false;
};

}  // namespace composer
