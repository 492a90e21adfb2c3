#include <composer/algorithms/detail/byte_transform.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <utility>

#include <ATen/ATen.h>

#include <composer/algorithms/detail/batch_fields.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

/// A byte stands for the value `black + byte * step`.
struct ByteScale {
  float black = 0;
  float step = 0;
};
using ByteScales = std::array<ByteScale, 3>;

[[noreturn]] void throw_for_masks(std::string_view who) {
  throw ConfigError(
      "{} rotates and shifts images, and this data's per-pixel targets would not follow; remove "
      "the algorithm",
      who);
}

void require_gray_or_rgb(at::IntArrayRef image, std::string_view who) {
  require_image(image, who);
  if (image[0] == 1 || image[0] == 3) return;
  throw ConfigError(
      "{} needs images with 1 or 3 channels first, but these have {}; convert them, or remove the "
      "algorithm",
      who, image[0]);
}

ByteScales scales_of(const at::Tensor& values, const DataShape& shape) {
  ByteScales scales;
  if (std::ssize(shape.pixel_mean) == values.size(0)) {
    for (size_t channel = 0; channel < shape.pixel_mean.size(); ++channel) {
      const float deviation = shape.pixel_deviation.at(channel);
      scales[channel] = {-shape.pixel_mean[channel] / deviation, 1 / (255 * deviation)};
    }
  } else {
    const auto range =
        std::ranges::minmax(std::span(values.const_data_ptr<float>(), values.numel()));
    scales.fill({range.min, (range.max - range.min) / 255});
  }
  return scales;
}

template <class To, class From, class Convert>
at::Tensor convert(const at::Tensor& image, const ByteScales& scales, Convert convert_one) {
  at::Tensor result = at::empty(image.sizes(), c10::CppTypeToScalarType<To>::value);
  const int64_t area = image.size(1) * image.size(2);
  for (int64_t channel = 0; channel < image.size(0); ++channel) {
    const From* from = image.const_data_ptr<From>() + (channel * area);
    std::transform(from, from + area, result.mutable_data_ptr<To>() + (channel * area),
                   [&, scale = scales[channel]](From value) { return convert_one(value, scale); });
  }
  return result;
}

at::Tensor to_bytes(const at::Tensor& values, const ByteScales& scales) {
  return convert<uint8_t, float>(values, scales, [](float value, ByteScale scale) {
    // In this order, NaN becomes 0.
    const float level = std::max(0.0F, ((value - scale.black) / scale.step) + 0.5F);
    return static_cast<uint8_t>(std::min(level, 255.0F));
  });
}

at::Tensor to_values(const at::Tensor& bytes, const ByteScales& scales) {
  return convert<float, uint8_t>(bytes, scales, [](uint8_t byte, ByteScale scale) {
    return scale.black + (static_cast<float>(byte) * scale.step);
  });
}

}  // namespace

SampleTransform through_bytes(const DataShape& shape, SampleTransform transform,
                              std::string_view who) {
  if (shape.labels_per_pixel) throw_for_masks(who);
  if (!shape.input.empty()) require_gray_or_rgb(shape.input, who);
  return [shape, transform = std::move(transform), who = std::string(who)](const at::Tensor& image,
                                                                           RandomStream& random) {
    require_gray_or_rgb(image.sizes(), who);
    if (image.scalar_type() == at::kByte) return transform(image.cpu(), random).to(image.device());
    const at::Tensor values = image.to(at::kCPU, at::kFloat).contiguous();
    const ByteScales scales = scales_of(values, shape);
    return to_values(transform(to_bytes(values, scales), random).contiguous(), scales)
        .to(image.device(), image.scalar_type());
  };
}

void refuse_masks(const Batch& batch, std::string_view who) {
  if (is_per_pixel(batch, 1, batch[0])) throw_for_masks(who);
}

}  // namespace composer::detail
