#pragma once

#include <cstdint>

#include <composer/kernels/allocator.h>
#include <composer/kernels/detail/gpu_memory.h>
#include <composer/run/detail/uses_gpu.h>

namespace composer::detail {

/// The bytes that tensors hold on a run's device, which are the only ones that the tuner counts.
class TensorMemory {
 public:
  /// The process must have been configured for the run, which chooses its GPU.
  explicit TensorMemory(const RunHparams& run)
      : device_(uses_gpu(run) ? current_gpu() : c10::Device(c10::kCPU)) {}

  c10::Device device() const { return device_; }

  int64_t in_use() const {
    return device_.is_cpu() ? cpu_allocator_statistics().in_use : gpu_memory_use(device_).in_use;
  }
  int64_t peak() const {
    return device_.is_cpu() ? cpu_allocator_statistics().peak_in_use
                            : gpu_memory_use(device_).peak_in_use;
  }
  /// Returns the peak, and restarts it from what is in use now.
  int64_t restart_peak() const {
    if (device_.is_cpu()) return restart_cpu_memory_peak();
    const int64_t bytes = peak();
    restart_gpu_memory_peaks(device_);
    return bytes;
  }
  /// How much more there is room for.
  int64_t room() const {
    return device_.is_cpu() ? *cpu_allocator_statistics().limit - in_use()
                            : release_gpu_memory(device_);
  }

 private:
  c10::Device device_;
};

}  // namespace composer::detail
