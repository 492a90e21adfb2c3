#pragma once

#include <cstdint>
#include <span>

#include <composer/core/batch.h>

namespace composer::detail {

/// A sample of one of several batches.
struct Pick {
  int64_t part;
  int64_t row;
};

/// Copies of the picked samples. The parts are on the CPU, and have the same fields: tensors, or
/// keyed jagged tensors of int64 ids with or without float32 weights. There is at least one part.
Batch gather(std::span<const Batch* const> parts, std::span<const Pick> picks);

}  // namespace composer::detail
