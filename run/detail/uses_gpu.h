#pragma once

#include <composer/kernels/detail/gpu_runtime.h>
#include <composer/run/run_hparams.h>

namespace composer::detail {

/// Asking takes none of a GPU's memory.
inline bool uses_gpu(const RunHparams& run) {
  return (!run.device || run.device.name() != Cpu::info.name) && gpu_count() > 0;
}

}  // namespace composer::detail
