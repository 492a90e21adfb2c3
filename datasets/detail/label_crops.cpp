#include <composer/datasets/detail/label_crops.h>

#include <algorithm>
#include <array>
#include <numeric>

namespace composer::detail {
namespace {

constexpr int max_retries = 10;
constexpr double max_class_share = 0.75;

/// For each covered position of the window.
std::vector<int64_t> nearest_pixels(const CropAxis& axis, int64_t window) {
  // Pillow adds the steps up, and its rounding decides which way a tie goes.
  std::vector<int64_t> of_resized(axis.resized);
  double centre = axis.step() / 2;
  for (int64_t& pixel : of_resized) {
    pixel = static_cast<int64_t>(centre);
    centre += axis.step();
  }
  const Interval covered = axis.covered(window);
  std::vector<int64_t> pixels(covered.size());
  for (int64_t i = 0; i < covered.size(); ++i) {
    pixels[i] = of_resized[axis.resized_at(covered.begin + i, window)];
  }
  return pixels;
}

bool is_varied(const std::vector<uint8_t>& labels) {
  std::array<int64_t, 256> counts{};
  for (const uint8_t label : labels) ++counts[label];
  counts[0] = 0;
  const auto labelled = static_cast<double>(std::reduce(counts.begin(), counts.end()));
  return static_cast<double>(std::ranges::max(counts)) < max_class_share * labelled;
}

}  // namespace

std::vector<uint8_t> crop_labels(const LabelMap& labels, const Crop& crop, int64_t window) {
  const std::vector<int64_t> columns = nearest_pixels(crop.columns, window);
  std::vector<uint8_t> cropped(window * window);
  int64_t place = (crop.rows.covered(window).begin * window) + crop.columns.covered(window).begin;
  for (const int64_t y : nearest_pixels(crop.rows, window)) {
    const uint8_t* row = &labels.values[y * labels.width];
    std::ranges::transform(columns, &cropped[place], [=](int64_t x) { return row[x]; });
    place += window;
  }
  return cropped;
}

Crop choose_varied_crop(const LabelMap& labels, int64_t resized, int64_t window,
                        RandomStream& random) {
  Crop crop{centred(labels.height, resized, window), centred(labels.width, resized, window)};
  for (int retry = 0; resized > window; ++retry) {
    crop.rows.offset = random.below(resized - window + 1);
    crop.columns.offset = random.below(resized - window + 1);
    if (retry == max_retries || is_varied(crop_labels(labels, crop, window))) break;
  }
  crop.columns.flipped = random.below(2) == 1;
  return crop;
}

}  // namespace composer::detail
