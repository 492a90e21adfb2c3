#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include <composer/core/dataset.h>
#include <composer/datasets/detail/images.h>
#include <composer/datasets/detail/normalisation.h>

namespace composer::detail {

struct Preprocessing {
  struct Draw {
    int64_t down;
    int64_t right;
    /// After the shift.
    bool flipped;
  };

  Normalisation normalisation;
  /// A random crop of the image after it is padded with this many black pixels.
  int64_t max_shift = 0;
  /// Mirrors half of the images left to right.
  bool flips = false;

  bool augments() const { return max_shift > 0 || flips; }
  /// For the one image that `key` names.
  Draw draw(RandomKey key) const;
};

/// Holds images as bytes, a quarter of their size as floats, and converts one batch at a time.
class ImageDataset : public Dataset {
 public:
  ImageDataset(Images images, Preprocessing preprocessing, Sampling sampling);

  std::optional<int64_t> size() const override { return std::ssize(images_.samples); }
  DataShape shape() const override;
  bool in_memory() const override { return true; }

 protected:
  Batch load(std::span<const int64_t> indices, RandomKey key) const override;

 private:
  void convert(std::span<const int64_t> indices, RandomKey key, float* inputs) const;
  void augment(const char* pixels, RandomKey key, std::span<char> result) const;
  void normalise(const char* pixels, float* input) const;

  Images images_;
  Preprocessing preprocessing_;
};

}  // namespace composer::detail
