#pragma once

#include <cstdint>

#include <composer/base/random.h>

namespace composer::detail {

/// The default of `Dataset::shuffled_order`. It has a name so that a loader can recognise it.
struct Shuffle {
  RandomKey key;
  Permutation order;

  int64_t operator()(int64_t position) const { return order[position]; }
};

}  // namespace composer::detail
