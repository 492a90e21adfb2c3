#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/export.h>
#include <composer/datasets/detail/crops.h>
#include <composer/datasets/detail/image_decoder.h>
#include <composer/datasets/detail/normalisation.h>
#include <composer/datasets/file_mixins.h>

namespace composer::detail {

/// One input of a batch: [3, size, size].
struct Canvas {
  float* values;
  int64_t size;
  Normalisation normalisation;
  /// The colour around an image that does not cover the canvas.
  std::array<uint8_t, 3> padding = {0, 0, 0};

  float* plane(int64_t channel) const { return values + (channel * size * size); }
};

/// Turns files into inputs, on one thread, and keeps its buffers from one to the next. Throws
/// BrokenImage for a file's own faults and DataError for the system's, each with the file's name.
class COMPOSER_API ImageReader {
 public:
  using ChooseCrop = std::function<Crop(int64_t height, int64_t width)>;

  explicit ImageReader(const ImageReading& options) : options_(options) {}

  /// Decodes no more than the crop needs.
  void draw(const std::string& path, const ChooseCrop& choose, const Canvas& canvas);
  void draw(ImageDecoder& image, const Crop& crop, const Canvas& canvas);
  LabelMap read_labels(const std::string& path);
  /// Throws as `draw` would for a format that is not read.
  void check_format(const std::string& path);

 private:
  std::string_view read(const std::string& path);

  ImageReading options_;
  std::string file_;
  std::vector<uint8_t> pixels_;
};

}  // namespace composer::detail
