#pragma once

#include <string>

#include <c10/core/Device.h>

namespace composer::detail {

/// What gpu_memory.h needs beyond LibTorch's neutral allocator.
struct GpuMemoryControls {
  std::string (*name)(c10::DeviceIndex index);
  /// The share of the GPU's memory that the allocator may take. It starts at 1.
  double (*fraction)(c10::DeviceIndex index);
  void (*set_fraction)(c10::DeviceIndex index, double fraction);
};

}  // namespace composer::detail
