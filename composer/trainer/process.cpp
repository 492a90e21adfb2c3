#include <composer/trainer/process.h>

#include <algorithm>
#include <cstdlib>

#include <ATen/Context.h>
#include <ATen/Parallel.h>

#include <composer/base/machine.h>
#include <composer/kernels/allocator.h>

namespace composer {

void ProcessHparams::describe(Schema& s) {
  s.field("num_threads", num_threads,
          "Compute threads. Unset: LibTorch's choice, within the CPUs that the process may use")
      .at_least(1)
      .at_most(1024);
  s.field("memory_limit", memory_limit,
          "The most CPU memory that tensors may hold, such as 180MB. Unset: what the machine has "
          "free at the start")
      .above(0);
  s.field("deterministic_mode", deterministic_mode,
          "Allow only kernels that give the same bits every time");
}

void configure_process(const ProcessHparams& hparams, const Placement& placement) {
  validated(hparams);
  // Remembered, since a later call could no longer ask LibTorch for its own choice.
  static const int default_threads = std::min(at::get_num_threads(), available_cpus());
  at::set_num_threads(
      hparams.num_threads.value_or(std::max(1, default_threads / placement.local_world_size)));

  // With a limit, running out is an exception and not the kernel's kill.
  release_cpu_memory();
  const int64_t room =
      (available_memory() / placement.local_world_size) + cpu_allocator_statistics().in_use;
  install_cpu_allocator({.reuse = hparams.reuse_memory,
                         .limit = hparams.memory_limit ? hparams.memory_limit->bytes : room});

  auto& context = at::globalContext();
  context.setDeterministicAlgorithms(hparams.deterministic_mode, /*warn_only=*/false);
  context.setDeterministicFillUninitializedMemory(false);
  context.setDeterministicCuDNN(hparams.deterministic_mode);
  context.setDeterministicMkldnn(hparams.deterministic_mode);
  context.setBenchmarkCuDNN(!hparams.deterministic_mode);
  if (hparams.deterministic_mode) ::setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/0);
}

}  // namespace composer
