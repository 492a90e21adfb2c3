#include <composer/algorithms/detail/byte_image.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

namespace composer::detail {
namespace {

constexpr int levels = 256;

template <class Number>
uint8_t to_byte(Number value) {
  return static_cast<uint8_t>(std::min<Number>(std::max<Number>(value, 0), levels - 1));
}

template <class Map>
void remap(std::span<uint8_t> bytes, Map map) {
  std::array<uint8_t, levels> table{};
  for (int level = 0; level < levels; ++level) table[level] = to_byte(map(level));
  for (uint8_t& byte : bytes) byte = table[byte];
}

std::span<uint8_t> all_of(const ByteImage& image) {
  return {image.bytes, static_cast<size_t>(image.channels * image.area())};
}

std::vector<uint8_t> copy_of(std::span<const uint8_t> bytes) {
  return {bytes.begin(), bytes.end()};
}

float scale_from(int dull, int level, float factor) {
  return static_cast<float>(dull) + (factor * static_cast<float>(level - dull));
}

void scale_from(std::span<const uint8_t> dull, std::span<uint8_t> plane, float factor) {
  for (size_t i = 0; i < plane.size(); ++i)
    plane[i] = to_byte(scale_from(dull[i], plane[i], factor));
}

// ITU-R 601 luma, in 16-bit fixed point.
std::vector<uint8_t> gray_of(const ByteImage& image) {
  std::vector<uint8_t> gray = copy_of(image.plane(0));
  if (image.channels == 1) return gray;
  const auto green = image.plane(1);
  const auto blue = image.plane(2);
  for (size_t i = 0; i < gray.size(); ++i) {
    gray[i] = ((gray[i] * 19595) + (green[i] * 38470) + (blue[i] * 7471) + 0x8000) >> 16;
  }
  return gray;
}

// The centre counts five times and each neighbour once. The border stays.
std::vector<uint8_t> blurred(std::span<const uint8_t> plane, int64_t height, int64_t width) {
  std::vector<uint8_t> result = copy_of(plane);
  const auto three_at = [&](int64_t i) { return plane[i - 1] + plane[i] + plane[i + 1]; };
  for (int64_t y = 1; y < height - 1; ++y) {
    for (int64_t i = (y * width) + 1; i < ((y + 1) * width) - 1; ++i) {
      const int sum = three_at(i - width) + three_at(i) + three_at(i + width) + (4 * plane[i]);
      result[i] = (sum + 6) / 13;
    }
  }
  return result;
}

/// The two pixels whose centres surround a position in [0, side).
struct Neighbours {
  int64_t first;
  int64_t second;
  double weight;

  Neighbours(double position, int64_t side) {
    const double from_centre = position - 0.5;
    const int64_t before = from_centre < 0 ? -1 : static_cast<int64_t>(from_centre);
    first = std::max<int64_t>(before, 0);
    second = std::min(before + 1, side - 1);
    weight = from_centre - static_cast<double>(before);
  }

  double between(double one, double other) const { return one + ((other - one) * weight); }
  double along(const uint8_t* row) const { return between(row[first], row[second]); }
};

}  // namespace

void ByteImage::autocontrast() const {
  for (int64_t channel = 0; channel < channels; ++channel) {
    const auto range = std::ranges::minmax(plane(channel));
    if (range.min == range.max) continue;
    const double scale = 255.0 / (range.max - range.min);
    const double offset = -range.min * scale;
    remap(plane(channel), [&](int level) { return (level * scale) + offset; });
  }
}

void ByteImage::equalize() const {
  for (int64_t channel = 0; channel < channels; ++channel) {
    std::array<int64_t, levels> counts{};
    for (const uint8_t byte : plane(channel)) ++counts[byte];
    const int64_t step = (area() - counts[std::ranges::max(plane(channel))]) / (levels - 1);
    if (step == 0) continue;
    std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), step / 2);
    remap(plane(channel), [&](int level) { return counts[level] / step; });
  }
}

void ByteImage::posterize(int bits) const {
  for (uint8_t& byte : all_of(*this)) byte &= 0xff00 >> bits;
}

void ByteImage::solarize(double threshold) const {
  remap(all_of(*this), [&](int level) { return level < threshold ? level : levels - 1 - level; });
}

void ByteImage::warp(const std::array<double, 6>& matrix) const {
  // Copies, since the compiler must assume that a store of a byte changes any member.
  const auto [a, b, c, d, e, f] = matrix;
  const auto [result, planes, rows, columns] = *this;
  const std::vector<uint8_t> source = copy_of(all_of(*this));
  std::ranges::fill(all_of(*this), 0);
  for (int64_t y = 0; y < rows; ++y) {
    for (int64_t x = 0; x < columns; ++x) {
      const double from_x = (a * (x + 0.5)) + (b * (y + 0.5)) + c;
      const double from_y = (d * (x + 0.5)) + (e * (y + 0.5)) + f;
      if (from_x < 0 || from_x >= columns || from_y < 0 || from_y >= rows) continue;
      const Neighbours across(from_x, columns);
      const Neighbours down(from_y, rows);
      for (int64_t top = 0; top < planes * rows; top += rows) {
        const double upper = across.along(&source[(top + down.first) * columns]);
        const double lower = across.along(&source[(top + down.second) * columns]);
        result[((top + y) * columns) + x] = static_cast<uint8_t>(down.between(upper, lower));
      }
    }
  }
}

void ByteImage::rotate(double degrees) const {
  const double turn = degrees - (360 * std::floor(degrees / 360));
  const double angle = -turn * (std::numbers::pi / 180);
  // Rounded, so that right angles are exact.
  const double cos = std::round(std::cos(angle) * 1e15) / 1e15;
  const double sin = std::round(std::sin(angle) * 1e15) / 1e15;
  const double x = width / 2.0;
  const double y = height / 2.0;
  warp({cos, sin, x - ((cos * x) + (sin * y)), -sin, cos, y + ((sin * x) - (cos * y))});
}

void ByteImage::scale_color(float factor) const {
  if (channels == 1) return;
  const std::vector<uint8_t> gray = gray_of(*this);
  for (int64_t channel = 0; channel < channels; ++channel) scale_from(gray, plane(channel), factor);
}

void ByteImage::scale_contrast(float factor) const {
  const std::vector<uint8_t> gray = gray_of(*this);
  const int64_t sum = std::accumulate(gray.begin(), gray.end(), int64_t{0});
  const auto mean = static_cast<int>((sum + (area() / 2)) / area());
  remap(all_of(*this), [&](int level) { return scale_from(mean, level, factor); });
}

void ByteImage::scale_brightness(float factor) const {
  remap(all_of(*this), [&](int level) { return scale_from(0, level, factor); });
}

void ByteImage::scale_sharpness(float factor) const {
  for (int64_t channel = 0; channel < channels; ++channel) {
    scale_from(blurred(plane(channel), height, width), plane(channel), factor);
  }
}

}  // namespace composer::detail
