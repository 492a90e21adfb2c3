#pragma once

#include <ATen/Context.h>

#include <composer/base/error.h>
#include <composer/datasets/synthetic_samples.h>

namespace composer::detail {

inline at::Device device_of(PoolDevice device) {
  if (device == PoolDevice::cpu) return at::kCPU;
  if (!at::hasCUDA()) {
    throw ConfigError(
        "the synthetic pool's device is cuda, but there is no GPU or LibTorch was built without "
        "CUDA; set synthetic_device (device, in the dataset 'synthetic') to cpu");
  }
  return at::kCUDA;
}

}  // namespace composer::detail
