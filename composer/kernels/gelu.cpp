#include <composer/kernels/gelu.h>

#include <span>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <torch/autograd.h>

#include <composer/kernels/detail/exponentials.h>

namespace composer::kernels {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr int64_t least_elements_per_thread = 1 << 14;

/// Fills a tensor like `input`, by calling `compute(part, offset, output)` on several threads.
template <class Compute>
at::Tensor in_parts(const at::Tensor& input, const Compute& compute) {
  at::Tensor output = at::empty_like(input);
  const std::span values(input.const_data_ptr<float>(), input.numel());
  auto* const to = output.mutable_data_ptr<float>();
  at::parallel_for(0, input.numel(), least_elements_per_thread, [&](int64_t begin, int64_t end) {
    compute(values.subspan(begin, end - begin), begin, to + begin);
  });
  return output;
}

struct GeluTanh : torch::autograd::Function<GeluTanh> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input) {
    context->save_for_backward({input});
    return in_parts(
        input, [](auto part, int64_t /*offset*/, float* to) { detail::gelu_values(part, to); });
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const at::Tensor input = context->get_saved_variables()[0];
    // A backward pass that is itself differentiated needs operations that autograd knows.
    if (at::GradMode::is_enabled()) return {at::gelu_backward(gradients[0], input, "tanh")};
    const at::Tensor dy = gradients[0].contiguous();
    return {
        in_parts(input, [from = dy.const_data_ptr<float>()](auto part, int64_t offset, float* to) {
          detail::gelu_gradients(part, from + offset, to);
        })};
  }
};

}  // namespace

at::Tensor gelu_tanh(const at::Tensor& input) {
  const bool is_ours = input.is_cpu() && input.scalar_type() == at::kFloat && input.is_contiguous();
  return is_ours ? GeluTanh::apply(input) : at::gelu(input, "tanh");
}

}  // namespace composer::kernels
