#include <cstdlib>
#include <string>
#include <vector>

#include <ATen/cuda/CUDAContextLight.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include <composer/cuda/parts.h>
#include <composer/distributed/detail/gpu_collectives.h>

namespace composer::cuda {

#ifdef USE_C10D_NCCL
namespace {

/// Variables that hold while it lives, unless the user has set them. They must not outlast it, or
/// they would change an application's own groups.
class DefaultVariables {
 public:
  DefaultVariables() = default;
  ~DefaultVariables() {
    for (const char* name : names_) ::unsetenv(name);
  }
  DefaultVariables(const DefaultVariables&) = delete;
  DefaultVariables& operator=(const DefaultVariables&) = delete;

  void set(const char* name, const char* value) {
    if (std::getenv(name) != nullptr) return;
    ::setenv(name, value, /*replace=*/0);
    names_.push_back(name);
  }

 private:
  std::vector<const char*> names_;
};

std::string uuid_of(c10::Device device) {
  const cudaUUID_t& uuid = at::cuda::getDeviceProperties(device.index())->uuid;
  return {uuid.bytes, sizeof uuid.bytes};
}

c10::intrusive_ptr<c10d::Backend> connect(const c10::intrusive_ptr<c10d::Store>& store, int rank,
                                          int size, c10::Device device,
                                          std::chrono::milliseconds timeout) {
  const c10::cuda::CUDAGuard guard(device);
  // A bucket then starts between the backward pass's kernels, and not after them.
  const auto options = c10d::ProcessGroupNCCL::Options::create(/*is_high_priority_stream=*/true);
  options->timeout = timeout;

  // Left alone, the watchdog meets a failure by writing a dump, sleeping for a minute and aborting
  // the process. It is only to end the kernels, so that the caller can throw. There are no options
  // for this: the constructor reads the environment.
  DefaultVariables variables;
  variables.set("TORCH_NCCL_ASYNC_ERROR_HANDLING", std::to_string(c10d::CleanUpOnly).c_str());
  variables.set("TORCH_NCCL_DUMP_ON_TIMEOUT", "0");
  variables.set("TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC", "10");
  // NCCL would take an algorithm's buffers when it first uses that. After a pass that has run out
  // of memory, LibTorch's cache has left it none.
  variables.set("NCCL_RUNTIME_CONNECT", "0");
  auto backend = c10::make_intrusive<c10d::ProcessGroupNCCL>(store, rank, size, options);
  backend->eagerConnectSingleDevice(device);
  return backend;
}

}  // namespace

void add_collectives(detail::GpuRuntime& runtime) {
  static constexpr detail::GpuCollectives collectives{uuid_of, connect};
  runtime.collectives = &collectives;
}
#else
// This LibTorch has no NCCL, so its ranks' tensors go through the CPU.
void add_collectives(detail::GpuRuntime& /*runtime*/) {}
#endif

}  // namespace composer::cuda
