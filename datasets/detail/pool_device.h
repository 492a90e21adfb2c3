#pragma once

#include <composer/base/error.h>
#include <composer/datasets/synthetic_samples.h>
#include <composer/kernels/detail/gpu_runtime.h>

namespace composer::detail {

inline at::Device device_of(PoolDevice device) {
  if (device == PoolDevice::cpu) return at::kCPU;
  if (gpu_count() == 0) {
    throw ConfigError(
        "the synthetic pool's device is cuda, but there is no GPU or LibTorch was built without "
        "CUDA; set synthetic_device (device, in the dataset 'synthetic') to cpu");
  }
  return current_gpu();
}

}  // namespace composer::detail
