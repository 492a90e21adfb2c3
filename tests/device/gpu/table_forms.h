#pragma once

#include <c10/util/ScopeExit.h>

#include <composer/kernels/detail/gpu_runtime.h>

#include <tests/device/test_device.h>

namespace composer::test {

/// Calls `action` with the key `cuda_kernels` so set.
template <class Action>
auto with_cuda_kernels(bool enabled, const Action& action) {
  const auto restore = c10::make_scope_exit(
      [before = detail::uses_cuda_kernels()] { detail::set_cuda_kernels(before); });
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

/// A number that differs in its last bit of fp32 is now and then rounded to the other side in fp16.
inline void check_close(const at::Tensor& found, const at::Tensor& expected) {
  REQUIRE(found.sizes() == expected.sizes());
  REQUIRE(found.dtype() == expected.dtype());
  const at::Tensor got = found.cpu().to(at::kDouble);
  const at::Tensor wanted = expected.cpu().to(at::kDouble);
  if (found.scalar_type() == at::kHalf) {
    CHECK(got.allclose(wanted, 0x1p-9, 1e-4));
    CHECK(got.ne(wanted).sum().item<int64_t>() <= 1 + (got.numel() / 100));
  } else {
    CHECK(got.allclose(wanted, 1e-4, 1e-5));
  }
}

}  // namespace composer::test
