// For holding a kernel to its reference.
#pragma once

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>
#include <hwy/highway.h>

#include <tests/support/test.h>

namespace composer::test {

/// Runs `check` with each instruction set that this CPU has.
template <class Check>
void on_each_instruction_set(const Check& check) {
  const auto restore = c10::make_scope_exit([] { hwy::SetSupportedTargetsForTest(0); });
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    INFO(std::string(hwy::TargetName(target)));
    check();
  }
}

/// The largest difference, as a share of the largest exact value or of 1.
inline double error_of(const at::Tensor& ours, const at::Tensor& exact) {
  REQUIRE(ours.sizes() == exact.sizes());
  return ((ours - exact).abs().max() / exact.abs().max().clamp_min(1)).item<double>();
}

}  // namespace composer::test
