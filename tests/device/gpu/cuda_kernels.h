#pragma once

#include <optional>

#include <c10/util/ScopeExit.h>

#include <composer/kernels/detail/gpu_runtime.h>

#include <tests/device/test_device.h>

namespace composer::test {

/// Calls `action` with the key `cuda_kernels` so set.
template <class Action>
auto with_cuda_kernels(std::optional<bool> enabled, const Action& action) {
  const auto restore =
      c10::make_scope_exit([before = detail::cuda_kernels()] { detail::set_cuda_kernels(before); });
  detail::set_cuda_kernels(enabled);
  return action();
}

/// Runs `check` with ATen's operators, and then with our kernels.
template <class Check>
void in_both_forms(const Check& check) {
  for (const bool kernels : {false, true}) {
    CAPTURE(kernels);
    with_cuda_kernels(kernels, check);
  }
}

}  // namespace composer::test
