// CTest runs each file of this folder twice: as device/NAME on the CPU, and as gpu/NAME on a GPU.
#pragma once

#include <cstdlib>
#include <string_view>

#include <ATen/Context.h>

#include <tests/run/sweeps.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test {

/// Ends the program as skipped if a GPU is asked for and there is none.
inline at::Device test_device() {
  const char* const name = std::getenv("TEST_DEVICE");
  if (name == nullptr || std::string_view(name) != "gpu") return at::kCPU;
  constexpr int skipped = 77;
  if (default_device().is_cpu()) std::_Exit(skipped);

  // Results are compared with the CPU's fp32, and with each other bit for bit. Some operators have
  // no deterministic form there, which is no reason to leave their models out.
  ::setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/0);
  at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/true);
  at::globalContext().setDeterministicCuDNN(true);
  at::globalContext().setAllowTF32CuDNN(false);
  return default_device();
}

inline TrainerOptions on_test_device(RunHparams run) {
  if (test_device().is_cuda()) {
    run.device = Gpu::with({});
  } else {
    run.device = Cpu::with({});
  }
  return assemble_apart(run);
}

/// On the CPU, with none of our own kernels.
inline TrainerOptions in_plain_aten(RunHparams run) {
  run.device = Cpu::with({});
  run.trainer.fast_paths = false;
  return assemble_apart(run);
}

}  // namespace composer::test
