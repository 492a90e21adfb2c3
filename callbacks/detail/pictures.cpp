#include <composer/callbacks/detail/pictures.h>

#include <algorithm>
#include <numbers>
#include <utility>

#include <ATen/ATen.h>
#include <png.h>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

constexpr int64_t gap = 2;
constexpr int gap_grey = 128;

at::Tensor stretched(const at::Tensor& values) {
  const at::Tensor finite = values.masked_select(values.isfinite());
  if (finite.numel() == 0) return at::zeros_like(values);
  const auto [least, most] = finite.aminmax();
  return ((values - least) / (most - least)).nan_to_num().clamp(0, 1).mul(255).round();
}

std::string encode_png(const at::Tensor& pixels) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(pixels.size(1)),
                  .height = static_cast<png_uint_32>(pixels.size(0)),
                  .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, /*convert_to_8_bit=*/0,
                                pixels.const_data_ptr(), /*row_stride=*/0, nullptr) == 0) {
    throw Error("cannot encode a picture of {} x {}: {}", image.width, image.height,
                static_cast<const char*>(image.message));
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace

at::Tensor to_pictures(const at::Tensor& images) {
  at::Tensor values = images.detach().cpu();
  if (values.scalar_type() != at::kByte) values = stretched(values.to(at::kFloat)).to(at::kByte);
  return values.expand({-1, 3, -1, -1}).permute({0, 2, 3, 1});
}

at::Tensor tint(const at::Tensor& pictures, const at::Tensor& classes) {
  const at::Tensor map = at::upsample_nearest2d(classes.cpu().to(at::kFloat).unsqueeze(1),
                                                {pictures.size(1), pictures.size(2)})
                             .permute({0, 2, 3, 1});
  // Steps of the golden ratio around the colour wheel keep neighbouring classes far apart.
  const at::Tensor turns = (map * std::numbers::phi) - (at::arange(3, at::kFloat) / 3);
  const at::Tensor colours = ((turns * 2 * std::numbers::pi).cos() + 1) * 127.5;
  return at::where(map < 0, pictures, ((pictures + colours) / 2).round().to(at::kByte));
}

Image png_grid(std::string key, const at::Tensor& pictures, int64_t columns) {
  const int64_t count = pictures.size(0);
  const int64_t height = pictures.size(1);
  const int64_t width = pictures.size(2);
  columns = std::min(columns, count);
  const int64_t rows = (count + columns - 1) / columns;
  const at::Tensor grid = at::full(
      {(rows * (height + gap)) - gap, (columns * (width + gap)) - gap, 3}, gap_grey, at::kByte);
  for (int64_t i = 0; i < count; ++i) {
    grid.narrow(0, i / columns * (height + gap), height)
        .narrow(1, i % columns * (width + gap), width)
        .copy_(pictures[i]);
  }
  return {std::move(key), grid.size(1), grid.size(0), encode_png(grid)};
}

}  // namespace composer::detail
