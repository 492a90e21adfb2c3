// The decoder of each format. All throw BrokenImage.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include <composer/datasets/detail/image_decoder.h>

namespace composer::detail {

std::unique_ptr<ImageDecoder> open_jpeg(std::string_view bytes);
std::unique_ptr<ImageDecoder> open_png(std::string_view bytes);

void check_pixel_count(const ImageDecoder& image, int64_t max_pixels);
[[noreturn]] void throw_truncated_image();
[[noreturn]] void throw_damaged_image(std::string_view format, std::string_view reason);

/// Never shrinks the buffer, so that the next image need not clear it again.
inline uint8_t* room_in(std::vector<uint8_t>& buffer, int64_t bytes) {
  if (std::ssize(buffer) < bytes) buffer.resize(bytes);
  return buffer.data();
}

}  // namespace composer::detail
