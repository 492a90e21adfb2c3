// The component that the engine loads for a GPU. It links LibTorch and CUDA, and nothing of ours,
// so it can be built alone. Errors are LibTorch's.
#pragma once

#include <functional>
#include <memory>

#include <composer/kernels/detail/gpu_runtime.h>

namespace composer::cuda {

std::unique_ptr<detail::Graph> capture(const std::function<void()>& work);

void add_collectives(detail::GpuRuntime& runtime);
void add_memory_controls(detail::GpuRuntime& runtime);
void add_convolution_kernels(detail::GpuRuntime& runtime);
void add_loss_kernels(detail::GpuRuntime& runtime);
void add_norm_kernels(detail::GpuRuntime& runtime);
void add_table_kernels(detail::GpuRuntime& runtime);

}  // namespace composer::cuda
