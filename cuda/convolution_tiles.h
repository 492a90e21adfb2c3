// What the convolution's .cu files share.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include <composer/cuda/convolution_launch.h>
#include <composer/kernels/detail/packs.h>

namespace composer::cuda {

using detail::warp_threads;

constexpr int tile_channels = 16;

/// Divides numbers below 2^31 by a multiplication, after Granlund and Montgomery.
class Divisor {
 public:
  explicit Divisor(unsigned divisor)
      : shift_(std::bit_width(divisor - 1)),
        factor_(((((uint64_t{1} << shift_) - divisor) << 32) / divisor) + 1) {}

  __device__ int divide(unsigned number) const {
    return static_cast<int>((__umulhi(number, factor_) + number) >> shift_);
  }

 private:
  unsigned shift_;
  unsigned factor_;
};

struct Pixel {
  int image;
  int row;
  int column;
};

/// Numbers the pixels of all images.
struct Pixels {
  explicit Pixels(const Images& images)
      : count(images.count * images.height * images.width),
        height(images.height),
        width(images.width),
        by_height(height),
        by_width(width) {}

  __device__ Pixel operator[](int index) const {
    const int line = by_width.divide(index);
    const int image = by_height.divide(line);
    return {image, line - (image * height), index - (line * width)};
  }

  int count;
  int height;
  int width;
  Divisor by_height;
  Divisor by_width;
};

/// A lane's place in the fragments of a product.
struct Lane {
  int group = static_cast<int>(threadIdx.x % warp_threads / 4);
  int member = static_cast<int>(threadIdx.x % 4);
};

template <int size>
struct alignas(size * sizeof(float)) Floats {
  float of[size];
};

/// Tensor cores would cut the further bits off, which is biased.
template <int size>
__device__ Floats<size> rounded_to_tf32(Floats<size> values) {
  for (float& value : values.of) {
    unsigned bits = 0;
#if __CUDA_ARCH__ >= 900
    // One instruction in place of two.
    asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
#elif __CUDA_ARCH__ >= 800
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
#endif
    value = __uint_as_float(bits);
  }
  return values;
}

__device__ inline bool is_within(int place, int length) {
  return static_cast<unsigned>(place) < static_cast<unsigned>(length);
}

/// The pixel may lie outside its image.
__device__ inline int offset_of(const Images& images, Pixel pixel, int channel) {
  return (pixel.image * images.image_stride) + (pixel.row * images.row_stride) +
         (pixel.column * images.column_stride) + (channel * images.channel_stride);
}

/// The values of neighbouring channels from `channel` on, which lies at `offset`. Those that do not
/// exist are zeros.
template <int size, bool whole_tiles>
__device__ Floats<size> read(const Images& images, int offset, int channel, bool exists) {
  Floats<size> values{};
  if constexpr (whole_tiles) {
    if (exists) values = *reinterpret_cast<const Floats<size>*>(images.data + offset);
  } else {
    for (int i = 0; i < size; ++i) {
      if (exists && channel + i < images.channels) {
        values.of[i] = images.data[offset + (i * images.channel_stride)];
      }
    }
  }
  return values;
}

/// sum += a x b, by the whole warp. A lane has these (row, column), by its group g and member m:
/// of `a` (g, m), (g + 8, m), (g, m + 4), (g + 8, m + 4); of `b` (m, g), (m + 4, g); and of the
/// sum (g, 2m), (g, 2m + 1), (g + 8, 2m), (g + 8, 2m + 1). Which channel a row or column stands for
/// is free, and is chosen so that a lane's are neighbours in memory.
__device__ inline void add_product([[maybe_unused]] Floats<4>& sum, [[maybe_unused]] Floats<4> a,
                                   [[maybe_unused]] Floats<2> b) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sum.of[0]), "+f"(sum.of[1]), "+f"(sum.of[2]), "+f"(sum.of[3])
      : "r"(__float_as_uint(a.of[0])), "r"(__float_as_uint(a.of[1])), "r"(__float_as_uint(a.of[2])),
        "r"(__float_as_uint(a.of[3])), "r"(__float_as_uint(b.of[0])),
        "r"(__float_as_uint(b.of[1])));
#else
  __trap();
#endif
}

/// Calls `action` with two constants: the filters' size, and whether the images have whole tiles.
template <class Action>
void with_shape(int size, const Images& read_images, const Action& action) {
  const auto with_size = [&](auto whole_tiles) {
    if (size == 1) return action(std::integral_constant<int, 1>(), whole_tiles);
    return action(std::integral_constant<int, 3>(), whole_tiles);
  };
  if (read_images.channels < tile_channels) return with_size(std::false_type());
  with_size(std::true_type());
}

}  // namespace composer::cuda
