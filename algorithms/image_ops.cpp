#include <composer/algorithms/image_ops.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/algorithms/detail/byte_image.h>
#include <composer/algorithms/detail/draws.h>
#include <composer/base/error.h>

namespace composer {
namespace {

using Kind = ImageOp::Kind;

constexpr auto safe_kinds = static_cast<int64_t>(Kind::color);
constexpr auto all_kinds = static_cast<int64_t>(Kind::sharpness) + 1;

/// From 0 to 1.
double draw_level(int severity, RandomStream& random) {
  return detail::draw_between(0.1, severity, random) / 10;
}

double draw_signed_level(int severity, RandomStream& random) {
  const double level = draw_level(severity, random);
  return random.uniform() > 0.5 ? -level : level;
}

double draw_factor(Kind kind, AugmentationSet set, int severity, RandomStream& random) {
  if (set == AugmentationSet::original) return 0.1 + (1.8 * draw_level(severity, random));
  const double factor = random.uniform() > 0.5
                            ? detail::draw_between(1, severity, random)
                            : detail::draw_between(1 - (0.09 * severity), 1, random);
  return kind == Kind::brightness && factor > 1 ? 0.75 * factor : factor;
}

double draw_amount(Kind kind, AugmentationSet set, int severity, RandomStream& random) {
  switch (kind) {
    case Kind::autocontrast:
    case Kind::equalize:
      return 0;
    case Kind::posterize:
      return 4 - std::trunc(4 * draw_level(severity, random));
    case Kind::rotate:
      return std::trunc(30 * draw_signed_level(severity, random));
    case Kind::solarize:
      return 256 - std::trunc(256 * draw_level(severity, random));
    case Kind::shear_x:
    case Kind::shear_y:
      return 0.3 * draw_signed_level(severity, random);
    case Kind::translate_x:
    case Kind::translate_y:
      return draw_signed_level(severity, random) / 3;
    default:
      return draw_factor(kind, set, severity, random);
  }
}

void apply_op(const ImageOp& op, const detail::ByteImage& image) {
  const double amount = op.amount;
  if (!std::isfinite(amount)) {
    throw ConfigError("an image operation's amount is {}; it must be finite", amount);
  }
  switch (op.kind) {
    case Kind::autocontrast:
      return image.autocontrast();
    case Kind::equalize:
      return image.equalize();
    case Kind::posterize:
      return image.posterize(static_cast<int>(std::clamp(amount, 0.0, 8.0)));
    case Kind::rotate:
      return image.rotate(amount);
    case Kind::solarize:
      return image.solarize(amount);
    case Kind::shear_x:
      return image.warp({1, amount, 0, 0, 1, 0});
    case Kind::shear_y:
      return image.warp({1, 0, 0, amount, 1, 0});
    case Kind::translate_x:
      return image.warp({1, 0, std::trunc(amount * image.width), 0, 1, 0});
    case Kind::translate_y:
      return image.warp({1, 0, 0, 0, 1, std::trunc(amount * image.height)});
    case Kind::color:
      return image.scale_color(amount);
    case Kind::contrast:
      return image.scale_contrast(amount);
    case Kind::brightness:
      return image.scale_brightness(amount);
    case Kind::sharpness:
      return image.scale_sharpness(amount);
  }
}

}  // namespace

std::vector<ImageOp> draw_image_ops(int count, AugmentationSet set, int severity,
                                    RandomStream& random) {
  std::vector<ImageOp> ops(count);
  for (ImageOp& op : ops) {
    op.kind =
        static_cast<Kind>(random.below(set == AugmentationSet::safe ? safe_kinds : all_kinds));
    op.amount = draw_amount(op.kind, set, severity, random);
  }
  return ops;
}

at::Tensor apply_image_ops(const at::Tensor& image, std::span<const ImageOp> ops) {
  if (image.scalar_type() != at::kByte || !image.is_cpu() || image.dim() != 3 ||
      (image.size(0) != 1 && image.size(0) != 3) || image.numel() == 0) {
    throw ConfigError(
        "image operations need uint8 [1 or 3, height, width] on the CPU, but were given {} {}",
        image.toString(), image.sizes());
  }
  at::Tensor result = image.clone(at::MemoryFormat::Contiguous);
  const detail::ByteImage pixels{result.mutable_data_ptr<uint8_t>(), image.size(0), image.size(1),
                                 image.size(2)};
  for (const ImageOp& op : ops) apply_op(op, pixels);
  return result;
}

}  // namespace composer
