// For holding a kernel to its reference.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <c10/util/ScopeExit.h>
#include <hwy/highway.h>
#include <torch/autograd.h>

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

inline void check_all_close(const std::vector<at::Tensor>& ours,
                            const std::vector<at::Tensor>& exact, double tolerance) {
  REQUIRE(ours.size() == exact.size());
  for (size_t i = 0; i < exact.size(); ++i) {
    CAPTURE(i);
    CHECK(error_of(ours[i], exact[i]) <= tolerance);
  }
}

inline std::vector<at::Tensor> variables_of(const std::vector<at::Tensor>& values,
                                            at::ScalarType type) {
  std::vector<at::Tensor> copies;
  copies.reserve(values.size());
  for (const at::Tensor& value : values) copies.push_back(value.to(type).detach().requires_grad_());
  return copies;
}

/// `y`, the gradients of its squares, and those of the squares of the first gradient.
inline std::vector<at::Tensor> with_two_derivatives(const at::Tensor& y,
                                                    const std::vector<at::Tensor>& leaves) {
  const at::Tensor loss = y.square().sum();
  auto results = torch::autograd::grad({loss}, leaves, {}, /*retain_graph=*/true);
  const at::Tensor slope =
      torch::autograd::grad({loss}, leaves, {}, true, /*create_graph=*/true)[0];
  for (at::Tensor& second : torch::autograd::grad({slope.square().sum()}, leaves)) {
    results.push_back(std::move(second));
  }
  results.push_back(y);
  return results;
}

inline bool is_ours(const at::Tensor& y) {
  return y.grad_fn()->name().starts_with("torch::autograd::CppNode");
}

/// Runs `check` with several numbers of threads.
template <class Check>
void on_each_thread_count(const Check& check) {
  const auto restore =
      c10::make_scope_exit([before = at::get_num_threads()] { at::set_num_threads(before); });
  for (const int threads : {1, 2, 3, 8}) {
    CAPTURE(threads);
    at::set_num_threads(threads);
    check();
  }
}

}  // namespace composer::test
