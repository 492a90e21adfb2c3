#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/file_mixins.h>
#include <composer/datasets/holdout.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API ImageFolderHparams {
  std::optional<std::filesystem::path> datadir;
  std::optional<std::filesystem::path> classes_from;
  bool is_train = true;
  std::optional<int64_t> crop_size;
  std::optional<int64_t> resize_size;
  std::array<double, 2> crop_area = {0.08, 1};
  std::array<double, 2> crop_aspect = {3.0 / 4, 4.0 / 3};
  bool flip = true;
  std::optional<std::array<double, 3>> mean;
  std::optional<std::array<double, 3>> std;
  ImageReading reading;
  Holdout holdout;
  Sampling sampling;
  SyntheticHparams synthetic;
  std::optional<int64_t> synthetic_size;
  std::optional<int64_t> synthetic_num_classes;
  /// Serve no targets, so that the images need not be in class folders. It has no key, since
  /// `composer predict` sets it.
  bool for_prediction = false;
  /// For the library: gives the classes if neither `classes_from` nor a convention does.
  std::optional<std::filesystem::path> training_folder;

  void describe(Schema& s);
};

/// JPEG and PNG files in a folder for each class, as for torchvision's ImageFolder. Inputs are
/// [3, crop_size, crop_size] and normalised. The dataset names its classes and samples.
struct COMPOSER_API ImageFolder : Factory<ImageFolder, Dataset, ImageFolderHparams> {
  static constexpr PluginInfo info{"image_folder", "Your own images, in a folder for each class"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

}  // namespace composer
