#include <composer/datasets/detail/resample.h>

#include <algorithm>
#include <vector>

#include <composer/kernels/detail/simd_targets.h>

// The fallback for unknown processors must have vectors of a whole pixel.
#define HWY_BROKEN_EMU128 0
// clang-format off
#define HWY_TARGET_INCLUDE "composer/datasets/detail/resample.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace composer::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr int64_t channels = Pixels::pixel_bytes;
constexpr hn::ScalableTag<float> wide;
constexpr hn::FixedTag<float, channels> pixel;
using Pixel = hn::Vec<decltype(pixel)>;

// `Count` is the number of taps if the compiler is to unroll them, and otherwise 0.

template <int Count, class Tag>
HWY_INLINE hn::Vec<Tag> blend_down(Tag tag, const uint8_t* bytes, int64_t row_bytes,
                                   const float* weights, int64_t count) {
  const hn::Rebind<uint8_t, Tag> narrow;
  const hn::RebindToSigned<Tag> whole;
  auto sum = hn::Zero(tag);
  for (int64_t tap = 0; tap < (Count > 0 ? Count : count); ++tap) {
    const auto values = hn::PromoteTo(whole, hn::LoadU(narrow, bytes + (tap * row_bytes)));
    sum = hn::MulAdd(hn::ConvertTo(tag, values), hn::Set(tag, weights[tap]), sum);
  }
  return sum;
}

/// Blends the source rows of one output row into `line`.
template <int Count>
void blend_rows(const Pixels& pixels, const Taps& rows, int64_t y, int64_t length,
                float* HWY_RESTRICT line) {
  const int64_t row_bytes = pixels.row_bytes;
  const int64_t count = rows.count;
  const uint8_t* bytes = pixels.data + (rows.first[y] * row_bytes);
  const float* weights = &rows.weights[y * count];
  constexpr int64_t lanes = hn::MaxLanes(wide);
  int64_t i = 0;
  for (; i + lanes <= length; i += lanes) {
    hn::StoreU(blend_down<Count>(wide, bytes + i, row_bytes, weights, count), wide, line + i);
  }
  for (; i < length; i += channels) {
    hn::StoreU(blend_down<Count>(pixel, bytes + i, row_bytes, weights, count), pixel, line + i);
  }
}

/// Blends the pixels of `line` into one row of each plane.
template <int Count>
void blend_columns(const float* line, const Taps& columns, const Planes& planes, int64_t y) {
  const int64_t count = Count > 0 ? Count : columns.count;
  const int64_t width = columns.outputs();
  const int64_t* first = columns.first.data();
  const float* weights = columns.weights.data();
  const auto blend = [=](int64_t x) HWY_ATTR {
    const float* source = line + (first[x] * channels);
    Pixel sum = hn::Zero(pixel);
    for (int64_t tap = 0; tap < count; ++tap) {
      sum = hn::MulAdd(hn::LoadU(pixel, source + (tap * channels)),
                       hn::Set(pixel, weights[(x * count) + tap]), sum);
    }
    return sum;
  };
  // A copy, which the stores cannot change, stays in registers.
  const Planes to = planes;
  const auto store = [&](int channel, Pixel values, int64_t x, int64_t size) HWY_ATTR {
    values =
        hn::MulAdd(values, hn::Set(pixel, to.scale[channel]), hn::Set(pixel, to.shift[channel]));
    float* place = to.first[channel] + (y * to.row_stride) + x;
    size == channels ? hn::StoreU(values, pixel, place) : hn::StoreN(values, pixel, place, size);
  };
  // Transposes four pixels into four values of each colour.
  const auto store_pixels = [&](Pixel a, Pixel b, Pixel c, Pixel d, int64_t x,
                                int64_t size) HWY_ATTR {
    const Pixel red_green_ac = hn::InterleaveLower(pixel, a, c);
    const Pixel red_green_bd = hn::InterleaveLower(pixel, b, d);
    store(0, hn::InterleaveLower(pixel, red_green_ac, red_green_bd), x, size);
    store(1, hn::InterleaveUpper(pixel, red_green_ac, red_green_bd), x, size);
    store(2,
          hn::InterleaveLower(pixel, hn::InterleaveUpper(pixel, a, c),
                              hn::InterleaveUpper(pixel, b, d)),
          x, size);
  };
  int64_t x = 0;
  for (; x + 4 <= width; x += 4) {
    store_pixels(blend(x), blend(x + 1), blend(x + 2), blend(x + 3), x, 4);
  }
  for (const Pixel none = hn::Zero(pixel); x < width; ++x) {
    store_pixels(blend(x), none, none, none, x, 1);
  }
}

}  // namespace

void resample(const Pixels& pixels, const Taps& rows, const Taps& columns, const Planes& planes) {
  constexpr std::array down{blend_rows<0>, blend_rows<1>, blend_rows<2>, blend_rows<3>,
                            blend_rows<4>};
  constexpr std::array across{blend_columns<0>, blend_columns<1>, blend_columns<2>,
                              blend_columns<3>, blend_columns<4>};
  const auto for_taps = [](const auto& kernels, const Taps& taps) {
    return kernels[taps.count < std::ssize(kernels) ? taps.count : 0];
  };
  std::vector<float> line(columns.source.size() * channels);
  for (int64_t y = 0; y < rows.outputs(); ++y) {
    for_taps(down, rows)(pixels, rows, y, std::ssize(line), line.data());
    for_taps(across, columns)(line.data(), columns, planes, y);
  }
}

}  // namespace composer::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace composer::detail {

HWY_EXPORT(resample);

void resample(const Pixels& pixels, const Taps& rows, const Taps& columns, const Planes& planes) {
  HWY_DYNAMIC_DISPATCH(resample)(pixels, rows, columns, planes);
}

}  // namespace composer::detail
#endif
