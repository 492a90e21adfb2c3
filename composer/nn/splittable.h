#pragma once

#include <cstdint>
#include <vector>

#include <composer/base/export.h>
#include <composer/nn/attention.h>
#include <composer/nn/slot.h>

namespace composer::nn {

/// A stretch of a network whose units, such as heads, do not mix until its last linear layer. Each
/// rank on a mesh's model axis can then compute some of them.
struct Split {
  /// A linear layer that leads into the units.
  struct Inlet {
    Slot* slot = nullptr;
    /// Its outputs are so many runs of all units, as with queries, keys and values in one layer.
    int64_t blocks = 1;
  };

  /// Each of these slots, and the outlet, must hold exactly an nn::Linear.
  std::vector<Inlet> inlets;
  /// The last linear layer, which sums over the units.
  Slot* outlet = nullptr;
  /// Null where each feature is a unit of its own.
  Attention* attention = nullptr;
};

/// A module that `parallelism` can split. It must work with any number of its units.
class COMPOSER_API Splittable {
 public:
  virtual ~Splittable() = default;
  /// Its own, and not those of children that are Splittable too.
  virtual std::vector<Split> splits() = 0;
};

}  // namespace composer::nn
