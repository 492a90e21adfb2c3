// Pictures are bytes on the CPU, shaped [count, height, width, 3].
#pragma once

#include <cstdint>
#include <string>

#include <ATen/core/Tensor.h>

#include <composer/core/log.h>

namespace composer::detail {

/// From images [N, C, H, W] of one or three channels. Bytes stay as they are; other values are
/// stretched, all alike, from black to white.
at::Tensor to_pictures(const at::Tensor& images);

/// Tints each pixel with the colour of its class [N, H', W']. A negative class leaves it alone.
at::Tensor tint(const at::Tensor& pictures, const at::Tensor& classes);

/// Lays the pictures out in rows, and encodes them.
Image png_grid(std::string key, const at::Tensor& pictures, int64_t columns);

}  // namespace composer::detail
