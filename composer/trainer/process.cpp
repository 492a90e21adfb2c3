#include <composer/trainer/process.h>

#include <algorithm>
#include <cstdlib>
#include <limits>

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <c10/core/thread_pool.h>
#include <dlfcn.h>

#include <composer/base/detail/machine.h>
#include <composer/base/error.h>
#include <composer/distributed/detail/cpu_sharers.h>
#include <composer/distributed/detail/rank_gpu.h>
#include <composer/distributed/detail/variables.h>
#include <composer/kernels/allocator.h>
#include <composer/kernels/detail/gpu_memory.h>
#include <composer/kernels/detail/gpu_runtime.h>

namespace composer {
namespace {

int default_threads(int sharers) {
  // Remembered, since a later call could no longer ask LibTorch for its own choice.
  static const int chosen = at::get_num_threads();
  const int share = std::max(1, detail::available_cpus() / sharers);
  const auto asked = detail::text_variable("OMP_NUM_THREADS");
  // torchrun sets 1 whenever the user has set nothing.
  if (asked == "1" && detail::text_variable("TORCHELASTIC_RUN_ID")) {
    const auto cores = static_cast<int>(c10::TaskThreadPoolBase::defaultNumThreads());
    return std::clamp(cores / sharers, 1, share);
  }
  return std::clamp(asked ? chosen : chosen / sharers, 1, share);
}

/// Idle threads of LLVM's or Intel's OpenMP spin for 200 ms, on CPUs that other ranks need.
void let_idle_threads_sleep() {
  using Setter = void (*)(int);
  if (void* setter = ::dlsym(RTLD_DEFAULT, "kmp_set_blocktime"))
    reinterpret_cast<Setter>(setter)(0);
}

void limit_gpu_memory(const std::optional<ByteSize>& limit) {
  if (limit && detail::gpu_count() == 0) {
    throw ConfigError("gpu_memory_limit: there is no GPU; remove it, or use memory_limit");
  }
  // A process that never has a limit must not be made to set up a GPU.
  static bool is_limited = false;
  if (!limit && !is_limited) return;
  detail::set_gpu_memory_limit(detail::current_gpu(),
                               limit ? limit->bytes : std::numeric_limits<int64_t>::max());
  is_limited = limit.has_value();
}

void configure(const ProcessHparams& hparams, const Placement& placement, int cpu_sharers) {
  validated(hparams);
  if (placement.local_world_size < 1) {
    throw ConfigError(
        "local_world_size is {}, so this rank's share of the machine is unknown; "
        "give configure_process the group from join_ranks",
        placement.local_world_size);
  }
  const int threads = hparams.num_threads.value_or(default_threads(cpu_sharers));
  at::set_num_threads(threads);
  if (cpu_sharers > 1 && threads * cpu_sharers > detail::available_cpus()) let_idle_threads_sleep();

  // With a limit, running out is an exception and not the kernel's kill.
  release_cpu_memory();
  const int64_t room =
      (detail::available_memory() / placement.local_world_size) + cpu_allocator_statistics().in_use;
  install_cpu_allocator({.reuse = hparams.reuse_memory,
                         .limit = hparams.memory_limit ? hparams.memory_limit->bytes : room});

  if (hparams.gpu_memory_limit) detail::take_gpu(placement);
  limit_gpu_memory(hparams.gpu_memory_limit);

  auto& context = at::globalContext();
  context.setDeterministicAlgorithms(hparams.deterministic_mode, /*warn_only=*/false);
  context.setDeterministicFillUninitializedMemory(false);
  context.setDeterministicCuDNN(hparams.deterministic_mode);
  context.setDeterministicMkldnn(hparams.deterministic_mode);
  context.setBenchmarkCuDNN(!hparams.deterministic_mode);
  // These also set the newer `fp32_precision` flags, which LibTorch requires to agree with them.
  context.setAllowTF32CuDNN(hparams.allow_tf32.value_or(true));
  context.setAllowTF32CuBLAS(hparams.allow_tf32.value_or(false));
  detail::set_cuda_kernels(hparams.cuda_kernels);
  if (hparams.deterministic_mode) ::setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/0);
}

}  // namespace

void ProcessHparams::describe(Schema& s) {
  s.field("num_threads", num_threads,
          "Compute threads. Unset: LibTorch's choice, within the CPUs that the process may use")
      .at_least(1)
      .at_most(1024);
  s.field("memory_limit", memory_limit,
          "The most CPU memory that tensors may hold, such as 180MB. Unset: what the machine has "
          "free at the start")
      .above(0);
  s.field("gpu_memory_limit", gpu_memory_limit,
          "The most memory of a rank's GPU that tensors and their cache may take, such as 40GB. "
          "Unset: all that is free")
      .above(0);
  s.field("deterministic_mode", deterministic_mode,
          "Allow only kernels that give the same bits every time");
  s.field("allow_tf32", allow_tf32,
          "Let a GPU round the factors of fp32 products to 10 bits, which is several times faster. "
          "Unset: as in PyTorch, for convolutions but not for matrices");
  s.field("cuda_kernels", cuda_kernels,
          "On a GPU, use our own kernels in place of ATen's operators. Unset: all but the "
          "convolution's, which is untried on a GPU");
}

void configure_process(const ProcessHparams& hparams, const Placement& placement) {
  configure(hparams, placement, placement.local_world_size);
}

void configure_process(const ProcessHparams& hparams, ProcessGroup& group) {
  configure(hparams, group.placement(), detail::count_cpu_sharers(group));
}

}  // namespace composer
