#include <composer/kernels/detail/pooling_lines.h>

#include <limits>
#include <utility>

#include <composer/kernels/detail/simd_targets.h>

// clang-format off
#define HWY_TARGET_INCLUDE "composer/kernels/detail/pooling_lines.cpp"
#include <hwy/foreach_target.h>
#include <composer/kernels/detail/vectors.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace composer::kernels::detail::HWY_NAMESPACE {
namespace {

using namespace vectors;

constexpr hn::RebindToSigned<Tag> integers;
constexpr hn::Rebind<uint8_t, Tag> bytes;

/// Part of a batch of images.
struct Held {
  Images images;
  int64_t first_line;

  HWY_INLINE int64_t offset(int64_t image, int64_t y, int64_t x) const {
    return images.offset(image, y - first_line, x);
  }
};

Held input_of(const Pooling& p) { return {p.input, p.first_input_line}; }
Held output_of(const Pooling& p) { return {p.output, 0}; }

/// A vector of the result, and the pixels of the other tensor that it depends on.
struct Item {
  Corner pixel;
  int64_t offset;
  int64_t channel;
  int64_t count;
  Stretch lines;
  Stretch columns;
};

/// Fills lines of `to` with `compute(item)`.
template <class Compute>
HWY_INLINE void fill(const Held to, Stretch lines, const Stretch* down, const Stretch* across,
                     const Compute compute) {
  const Images& images = to.images;
  for (int64_t line = lines.begin; line < lines.end; ++line) {
    Corner at{line / images.height, line % images.height, 0};
    const Stretch read = down[at.y];
    for (int64_t pixel = to.offset(at.image, at.y, 0); at.x < images.width;
         ++at.x, pixel += images.channels) {
      const Stretch columns = across[at.x];
      for_each_vector(images.channels, [&](int64_t channel, int64_t count) HWY_ATTR {
        const int64_t offset = pixel + channel;
        store(compute(Item{at, offset, channel, count, read, columns}), images.data + offset,
              count);
      });
    }
  }
}

/// Calls `visit(y, x, offset)` for each pixel of `from` that the item depends on.
template <class Visit>
HWY_INLINE void for_each_source(const Item& item, const Held& from, const Visit& visit) {
  HWY_UNROLL(1)
  for (int64_t y = item.lines.begin; y < item.lines.end; ++y) {
    int64_t offset = from.offset(item.pixel.image, y, item.columns.begin) + item.channel;
    HWY_UNROLL(1)
    for (int64_t x = item.columns.begin; x < item.columns.end;
         ++x, offset += from.images.channels) {
      visit(y, x, offset);
    }
  }
}

HWY_INLINE hn::Vec<decltype(integers)> place(int64_t line, int64_t column) {
  return hn::Set(integers, static_cast<int32_t>((line * widest_max_window) + column));
}

HWY_INLINE Vector share(int64_t divisor, Stretch lines, Stretch columns) {
  const int64_t area = (lines.end - lines.begin) * (columns.end - columns.begin);
  return all(1 / static_cast<float>(divisor > 0 ? divisor : area));
}

void pool_max(const Pooling& p, Stretch lines) {
  const auto compute = [from = input_of(p), places = p.places](const Item& item) HWY_ATTR {
    Vector greatest = all(-std::numeric_limits<float>::infinity());
    auto where = place(0, 0);
    for_each_source(item, from, [&](int64_t y, int64_t x, int64_t offset) HWY_ATTR {
      const Vector value = load(from.images.data + offset, item.count);
      // As in ATen, the first of equals wins, and the last NaN.
      const auto wins = hn::Or(hn::Gt(value, greatest), hn::IsNaN(value));
      greatest = hn::IfThenElse(wins, value, greatest);
      where = hn::IfThenElse(hn::RebindMask(integers, wins),
                             place(y - item.lines.begin, x - item.columns.begin), where);
    });
    if (places != nullptr)
      store(hn::DemoteTo(bytes, where), bytes, places + item.offset, item.count);
    return greatest;
  };
  fill(output_of(p), lines, p.down.inputs.data(), p.across.inputs.data(), compute);
}

void pool_average(const Pooling& p, Stretch lines) {
  const auto compute = [from = input_of(p), divisor = p.divisor](const Item& item) HWY_ATTR {
    Vector sum = hn::Zero(tag);
    Vector line = hn::Zero(tag);
    for_each_source(item, from, [&](int64_t /*y*/, int64_t x, int64_t offset) HWY_ATTR {
      line = hn::Add(line, load(from.images.data + offset, item.count));
      // By lines, a large window rounds less.
      if (x + 1 == item.columns.end) sum = hn::Add(sum, std::exchange(line, hn::Zero(tag)));
    });
    return hn::Mul(sum, share(divisor, item.lines, item.columns));
  };
  fill(output_of(p), lines, p.down.inputs.data(), p.across.inputs.data(), compute);
}

void spread_max(const Pooling& p, Stretch lines) {
  const auto compute = [from = output_of(p), places = p.places, down = p.down.inputs.data(),
                        across = p.across.inputs.data()](const Item& item) HWY_ATTR {
    Vector sum = hn::Zero(tag);
    for_each_source(item, from, [&](int64_t y, int64_t x, int64_t offset) HWY_ATTR {
      const auto won = hn::Eq(hn::PromoteTo(integers, load(bytes, places + offset, item.count)),
                              place(item.pixel.y - down[y].begin, item.pixel.x - across[x].begin));
      sum = hn::Add(sum, hn::IfThenElseZero(hn::RebindMask(tag, won),
                                            load(from.images.data + offset, item.count)));
    });
    return sum;
  };
  fill(input_of(p), lines, p.down.outputs.data(), p.across.outputs.data(), compute);
}

void spread_average(const Pooling& p, Stretch lines) {
  const auto compute = [from = output_of(p), divisor = p.divisor, down = p.down.inputs.data(),
                        across = p.across.inputs.data()](const Item& item) HWY_ATTR {
    Vector sum = hn::Zero(tag);
    for_each_source(item, from, [&](int64_t y, int64_t x, int64_t offset) HWY_ATTR {
      sum = hn::MulAdd(load(from.images.data + offset, item.count),
                       share(divisor, down[y], across[x]), sum);
    });
    return sum;
  };
  fill(input_of(p), lines, p.down.outputs.data(), p.across.outputs.data(), compute);
}

}  // namespace

void pool_lines(const Pooling& p, Stretch lines) { (p.is_max ? pool_max : pool_average)(p, lines); }

void spread_lines(const Pooling& p, Stretch lines) {
  (p.is_max ? spread_max : spread_average)(p, lines);
}

}  // namespace composer::kernels::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace composer::kernels::detail {

HWY_EXPORT(pool_lines);
HWY_EXPORT(spread_lines);

void pool_lines(const Pooling& pooling, Stretch lines) {
  HWY_DYNAMIC_DISPATCH(pool_lines)(pooling, lines);
}

void spread_lines(const Pooling& pooling, Stretch lines) {
  HWY_DYNAMIC_DISPATCH(spread_lines)(pooling, lines);
}

}  // namespace composer::kernels::detail
#endif
