// The standard library's distributions differ between platforms, so these are our own.
#pragma once

#include <cstdint>
#include <vector>

#include <composer/algorithms/image_box.h>
#include <composer/base/random.h>

namespace composer::detail {

inline double draw_between(double low, double high, RandomStream& random) {
  return low + ((high - low) * random.uniform());
}

/// `count` shares that sum to 1, from Dirichlet(alpha, ..., alpha).
std::vector<double> draw_dirichlet(double alpha, int64_t count, RandomStream& random);

/// From Beta(alpha, alpha); 0 if alpha is 0.
double draw_beta(double alpha, RandomStream& random);

/// A shuffle of [0, size).
std::vector<int64_t> draw_order(int64_t size, RandomStream& random);

/// A stretch of one side of an image.
struct Stretch {
  int64_t begin = 0;
  int64_t length = 0;
};

/// Half of `length` each way from a random centre, clipped to [0, side). With `uniform_sampling`
/// the centre may lie outside, so that the edges are covered as often as the middle.
Stretch draw_stretch(int64_t side, int64_t length, bool uniform_sampling, RandomStream& random);

inline ImageBox box_of(Stretch rows, Stretch columns) {
  return {rows.begin, columns.begin, rows.length, columns.length};
}

}  // namespace composer::detail
