#pragma once

#include <chrono>
#include <string>

#include <composer/base/placement.h>
#include <composer/distributed/detail/gloo.h>

namespace composer::detail {

struct Rendezvous {
  /// Keys that only this attempt of this run uses.
  StorePointer store;
  GlooEndpoint endpoint;
  /// Complete, even if the machine's ranks had not been counted.
  Placement placement;
};

/// Meets all other ranks at rank 0's store, or at torchrun's.
Rendezvous meet(const Placement& placement, const std::string& master_addr, int master_port,
                std::chrono::milliseconds timeout);

}  // namespace composer::detail
