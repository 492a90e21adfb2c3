#pragma once

#include <composer/base/export.h>

namespace composer::detail {

/// Marks a module of ours whose work may change from batch to batch, which a graph would miss.
class COMPOSER_API HostDriven {
 public:
  virtual ~HostDriven() = default;
};

}  // namespace composer::detail
