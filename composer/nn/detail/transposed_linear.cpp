#include <composer/nn/detail/transposed_linear.h>

#include <ATen/ATen.h>

#include <composer/kernels/linear.h>
#include <composer/kernels/span.h>

namespace composer::nn::detail {

TransposedLinear::TransposedLinear(int64_t inputs, int64_t outputs, double deviation)
    : weight(register_parameter("weight",
                                at::empty({inputs, outputs}, at::kFloat).normal_(0, deviation))),
      bias(register_parameter("bias", at::zeros({outputs}, at::kFloat))) {}

at::Tensor TransposedLinear::forward(const at::Tensor& input) {
  const at::Tensor rows = weight.t();
  const Span span("composer::linear", input, rows, bias);
  return fast_paths() ? kernels::linear(input, rows, bias) : at::linear(input, rows, bias);
}

}  // namespace composer::nn::detail
