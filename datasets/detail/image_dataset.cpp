#include <composer/datasets/detail/image_dataset.h>

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <composer/datasets/detail/rows.h>

namespace composer::detail {

Preprocessing::Draw Preprocessing::draw(RandomKey key) const {
  RandomStream random(key);
  const int64_t down = random.below((2 * max_shift) + 1) - max_shift;
  const int64_t right = random.below((2 * max_shift) + 1) - max_shift;
  return {down, right, flips && random.below(2) == 1};
}

ImageDataset::ImageDataset(Images images, Preprocessing preprocessing, Sampling sampling)
    : Dataset(sampling), images_(std::move(images)), preprocessing_(preprocessing) {}

DataShape ImageDataset::shape() const {
  return preprocessing_.normalisation.shape_of(images_.channels, images_.height, images_.width,
                                               images_.num_classes);
}

Batch ImageDataset::load(std::span<const int64_t> indices, RandomKey key) const {
  check_indices(indices, std::ssize(images_.samples));
  const int64_t count = std::ssize(indices);
  const at::Tensor targets = at::empty({count}, at::kLong);
  std::ranges::transform(indices, targets.data_ptr<int64_t>(),
                         [&](int64_t index) { return images_.samples[index].label; });

  const at::Tensor inputs =
      at::empty({count, images_.channels, images_.height, images_.width}, at::kFloat);
  auto* values = inputs.data_ptr<float>();
  const int64_t image_size = images_.image_bytes();
  at::parallel_for(
      0, count, rows_per_thread(image_size * sizeof(float)), [&](int64_t begin, int64_t end) {
        convert(indices.subspan(begin, end - begin), key, values + (begin * image_size));
      });
  return {{"input", inputs}, {"target", targets}};
}

void ImageDataset::convert(std::span<const int64_t> indices, RandomKey key, float* inputs) const {
  const bool augments = preprocessing_.augments();
  std::vector<char> augmented(augments ? images_.image_bytes() : 0);
  for (const int64_t index : indices) {
    const char* pixels = images_.samples[index].pixels;
    if (augments) augment(pixels, key.with(index), augmented);
    normalise(augments ? augmented.data() : pixels, inputs);
    inputs += images_.image_bytes();
  }
}

void ImageDataset::augment(const char* pixels, RandomKey key, std::span<char> result) const {
  const auto [down, right, flipped] = preprocessing_.draw(key);
  const int64_t height = images_.height;
  const int64_t width = images_.width;
  const int64_t columns = width - std::abs(right);
  const int64_t first_read = std::max<int64_t>(right, 0);
  const int64_t first_written = std::max<int64_t>(flipped ? right : -right, 0);
  std::ranges::fill(result, 0);
  if (columns <= 0) return;
  for (int64_t channel = 0; channel < images_.channels; ++channel) {
    for (int64_t y = std::max<int64_t>(-down, 0); y < std::min(height, height - down); ++y) {
      const int64_t row = (channel * height) + y;
      const char* from = pixels + ((row + down) * width) + first_read;
      char* to = &result[(row * width) + first_written];
      if (flipped) {
        std::reverse_copy(from, from + columns, to);
      } else {
        std::copy_n(from, columns, to);
      }
    }
  }
}

void ImageDataset::normalise(const char* pixels, float* input) const {
  const int64_t plane = images_.height * images_.width;
  for (int64_t channel = 0; channel < images_.channels; ++channel) {
    const float mean = 255 * preprocessing_.normalisation.mean[channel];
    const float deviation = 255 * preprocessing_.normalisation.deviation[channel];
    // A division, so that plain scaling gives the very floats that torchvision does.
#pragma omp simd
    for (int64_t i = channel * plane; i < (channel + 1) * plane; ++i) {
      input[i] = (static_cast<float>(static_cast<uint8_t>(pixels[i])) - mean) / deviation;
    }
  }
}

}  // namespace composer::detail
