// The files that scripts/record/images.py makes, and what torchvision reads from them.
#pragma once

#include <string>

#include <ATen/ATen.h>

#include <composer/base/detail/files.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/core/dataset.h>

namespace composer::test {

inline const std::string images_folder = "tests/datasets/images/";

inline std::string image_file(const std::string& name) {
  return detail::read_file(images_folder + name, 1 << 20);
}

inline at::Tensor recorded(const std::string& name) {
  static const NamedTensors all = read_safetensors(images_folder + "recorded.safetensors");
  return all.at(name);
}

/// Undoes the dataset's normalisation, without rounding.
inline at::Tensor as_bytes(const at::Tensor& input, const Dataset& dataset) {
  const DataShape shape = dataset.shape();
  return 255 * (input * at::tensor(shape.pixel_deviation).view({3, 1, 1}) +
                at::tensor(shape.pixel_mean).view({3, 1, 1}));
}

inline double largest_gap(const at::Tensor& ours, const at::Tensor& theirs) {
  return (ours - theirs).abs().max().item<double>();
}

/// Pillow rounds to bytes after each of its two passes, and we never do.
inline constexpr double resize_tolerance = 1.001;

}  // namespace composer::test
