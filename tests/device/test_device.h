// CTest runs each file of this folder as device/NAME on the CPU, as simulated/NAME on the stand-in
// for a GPU, and as gpu/NAME on a real one. Those in gpu/ leave out the CPU.
#pragma once

#include <cstdlib>

#include <ATen/Context.h>

#include <tests/run/sweeps.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test {

/// Ends the program as skipped if a GPU is asked for and there is none.
inline at::Device test_device() {
  const char* const name = std::getenv("TEST_DEVICE");
  if (name == nullptr) return at::kCPU;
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

inline bool on_gpu() { return !test_device().is_cpu(); }

/// In fp32, which is not a GPU's default.
inline TrainerOptions toy_run_on_device(Time max_duration, int64_t samples = 12) {
  TrainerOptions options = toy_run(max_duration, samples);
  options.device = test_device();
  options.hparams.precision = Precision::fp32;
  return options;
}

inline TrainerOptions on_test_device(RunHparams run) {
  if (on_gpu()) {
    run.device = Gpu::with({});
    run.trainer.precision = run.trainer.precision.value_or(Precision::fp32);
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
