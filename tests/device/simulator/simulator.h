// A stand-in for a GPU, which TEST_DEVICE=simulated installs as LibTorch's spare kind of device. It
// computes with the CPU's kernels, at once, but keeps a GPU's rules:
//
// - An operator refuses tensors of different devices.
// - Streams that share memory must be ordered by events, also before that memory is used again.
// - A capture runs nothing and may not wait. A replay runs no host code.
// - It has a generator, an autograd thread and a limited memory of its own.
//
// It says nothing of CUDA's libraries, of their rounding, or of speed.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/kernels/detail/gpu_runtime.h>

namespace composer::test::simulator {

constexpr c10::DeviceType device_type = c10::DeviceType::PrivateUse1;
constexpr c10::DeviceIndex device_count = 2;

bool is_installed();

/// Since the start of the process.
struct Counts {
  int64_t launches = 0;
  int64_t replays = 0;
  /// The times that the host has waited for the device.
  int64_t waits = 0;
  /// Copies to the device, and those of them that were not from pinned memory.
  int64_t uploads = 0;
  int64_t pageable_uploads = 0;

  Counts operator-(const Counts& earlier) const {
    return {launches - earlier.launches, replays - earlier.replays, waits - earlier.waits,
            uploads - earlier.uploads, pageable_uploads - earlier.pageable_uploads};
  }
};
Counts counts();

/// The bytes that all devices have together. Returns the earlier size.
int64_t set_capacity(int64_t bytes);

/// A view of a device tensor's memory, for a kernel.
at::Tensor on_host(const at::Tensor& tensor);

struct Kernel {
  std::vector<at::Tensor> reads;
  std::vector<at::Tensor> writes;
  /// A graph keeps it, and calls it again.
  std::function<void()> run;
};
/// Queues it on the current stream.
void launch(const Kernel& kernel);

// The parts of the runtime, each in a file of its own.
void add_collectives(detail::GpuRuntime& runtime);
void add_memory_controls(detail::GpuRuntime& runtime);
void add_convolution_kernels(detail::GpuRuntime& runtime);
void add_loss_kernels(detail::GpuRuntime& runtime);
void add_norm_kernels(detail::GpuRuntime& runtime);
void add_table_kernels(detail::GpuRuntime& runtime);

}  // namespace composer::test::simulator
