// The passes of pooling over channels-last images, on one thread. The lines of all the images of a
// batch are numbered together.
#pragma once

#include <cstdint>
#include <vector>

#include <composer/kernels/detail/windows.h>

namespace composer::kernels::detail {

/// A place in a window must fit in a byte, as line × this + column.
constexpr int64_t widest_max_window = 16;

struct Stretch {
  int64_t begin;
  int64_t end;
};

/// Along one axis.
struct PoolingAxis {
  /// For each output, its inputs.
  std::vector<Stretch> inputs;
  /// For each input, the outputs that read it.
  std::vector<Stretch> outputs;
};

/// In a backward pass, the images are the gradients.
struct Pooling {
  Images input;
  Images output;
  const PoolingAxis& down;
  const PoolingAxis& across;
  bool is_max;
  /// What an average divides by, or 0 for the number of its inputs.
  int64_t divisor;
  /// For each maximum, its place in its window. Null unless a gradient needs it.
  uint8_t* places = nullptr;
  /// The line at which the input's data begins.
  int64_t first_input_line = 0;
};

/// Computes lines of the output.
void pool_lines(const Pooling& pooling, Stretch lines);

/// Computes lines of the input's gradient.
void spread_lines(const Pooling& pooling, Stretch lines);

}  // namespace composer::kernels::detail
