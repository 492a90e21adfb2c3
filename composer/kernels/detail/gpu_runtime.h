// The engine drives a GPU through LibTorch's neutral streams, events and allocators. What has no
// such form comes from the component in cuda/, which is the only code that needs the CUDA Toolkit.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include <c10/core/Device.h>

#include <composer/base/export.h>

namespace composer::detail {

/// Captured work. It reads and writes the addresses that it was captured with.
class Graph {
 public:
  virtual ~Graph() = default;
  /// Queues it on the current stream. It draws from the default generator as that is now.
  virtual void replay() = 0;
};

struct ConvolutionKernels;
struct GpuCollectives;
struct GpuMemoryControls;
struct LossKernels;
struct NormKernels;
struct TableKernels;

struct GpuRuntime {
  c10::DeviceType type = c10::DeviceType::CUDA;
  /// Captures, and does not run, what `work` queues on the current stream, which must not be the
  /// default one. If that throws, the device stays usable.
  std::unique_ptr<Graph> (*capture)(const std::function<void()>& work) = nullptr;
  /// The compute capability, such as 80, of our kernels' code for that GPU, or 0 if there is none.
  int (*kernel_architecture)(c10::Device device) = nullptr;
  const GpuCollectives* collectives = nullptr;
  const GpuMemoryControls* memory = nullptr;
  const ConvolutionKernels* convolution_kernels = nullptr;
  const LossKernels* loss_kernels = nullptr;
  const NormKernels* norm_kernels = nullptr;
  const TableKernels* table_kernels = nullptr;
};

/// Loads the component when it is first needed. Throws ConfigError if this build has none.
COMPOSER_API const GpuRuntime& gpu_runtime();
/// Makes another kind of device the GPU, for the rest of the process. The tests simulate one.
COMPOSER_API void use_gpu_runtime(const GpuRuntime& runtime);

COMPOSER_API c10::DeviceType gpu_type();
COMPOSER_API int gpu_count();
/// That of the calling thread. There must be a GPU.
COMPOSER_API c10::Device current_gpu();

/// The key `cuda_kernels`.
COMPOSER_API void set_cuda_kernels(std::optional<bool> enabled);
COMPOSER_API std::optional<bool> cuda_kernels();
/// Whether they are not turned off, and that device is a GPU for which this build has them.
COMPOSER_API bool uses_cuda_kernels(c10::Device device);

}  // namespace composer::detail
