#pragma once

#include <algorithm>
#include <functional>
#include <memory>

#include <composer/kernels/detail/gpu_runtime.h>

#include <tests/device/test_device.h>
#include <tests/support/ranks.h>

namespace composer::test {

/// A rank of a test, with the GPU that it is to use.
struct GpuRank {
  std::shared_ptr<ProcessGroup> group;
  at::Device device;
  /// Whether any two ranks have the same.
  bool shares;
};

/// Runs `body` on ranks that take the first `gpus` GPUs in turn, or as many as there are.
inline void on_gpu_ranks(int ranks, int gpus, const std::function<void(const GpuRank&)>& body) {
  const c10::DeviceType type = test_device().type();
  const int used = std::min(gpus, detail::gpu_count());
  on_ranks(ranks, [&](const std::shared_ptr<ProcessGroup>& group) {
    body({group, {type, static_cast<c10::DeviceIndex>(group->rank() % used)}, used < ranks});
  });
}

/// Two ranks with a GPU each, if there are two, and then with the same one.
inline void on_own_and_shared_gpus(const std::function<void(const GpuRank&)>& body) {
  on_gpu_ranks(2, 2, body);
  on_gpu_ranks(2, 1, body);
}

}  // namespace composer::test
