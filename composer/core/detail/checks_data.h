#pragma once

#include <composer/base/export.h>
#include <composer/core/dataset.h>

namespace composer::detail {

/// A Model that can tell at the start of a run what would fail only at its first evaluation.
class COMPOSER_API ChecksData {
 public:
  virtual ~ChecksData() = default;
  /// Throws Error if `forward` could not evaluate the data. Does not run the network.
  virtual void check_evaluation_data(const Dataset& data) const = 0;
};

}  // namespace composer::detail
