#include <exception>

#include <ATen/core/CachingHostAllocator.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include <composer/cuda/parts.h>

namespace composer::cuda {
namespace {

/// When CUDA rejects a capture, LibTorch's allocators and generator go on as if it were under way.
void leave_failed_capture(at::cuda::MempoolId_t pool) {
  const auto attempt = [](const auto& step) {
    try {
      step();
    } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch): some releases have done it.
    }
  };
  static_cast<void>(cudaGetLastError());
  const c10::DeviceIndex device = c10::cuda::current_device();
  // If the first throws, the capture did end, and the graph's destructor releases the pool.
  attempt([&] {
    c10::cuda::CUDACachingAllocator::endAllocateToPool(device, pool);
    c10::cuda::CUDACachingAllocator::releasePool(device, pool);
  });
  attempt([&] { at::getHostAllocator(at::kCUDA)->end_allocate_to_pool(pool); });
  // A clone has the seed and the offset, and knows of no capture.
  at::Generator generator = at::cuda::detail::getDefaultCUDAGenerator(device);
  generator.graphsafe_set_state(generator.clone());
}

class CudaGraph final : public detail::Graph {
 public:
  explicit CudaGraph(const std::function<void()>& work) {
    const at::cuda::MempoolId_t pool = at::cuda::graph_pool_handle();
    // In the global mode, a loader thread that pins memory would break the capture.
    graph_.capture_begin(pool, cudaStreamCaptureModeThreadLocal);
    std::exception_ptr failure;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    try {
      graph_.capture_end();
    } catch (const c10::Error&) {
      leave_failed_capture(pool);
      if (!failure) throw;
    }
    if (failure) std::rethrow_exception(failure);
  }

  void replay() override { graph_.replay(); }

 private:
  at::cuda::CUDAGraph graph_;
};

}  // namespace

std::unique_ptr<detail::Graph> capture(const std::function<void()>& work) {
  return std::make_unique<CudaGraph>(work);
}

}  // namespace composer::cuda
