#include <composer/kernels/detail/batch_norm_gpu.h>

#include <optional>

#include <torch/autograd.h>

#include <composer/base/error.h>
#include <composer/kernels/detail/batch_norm_ranks.h>
#include <composer/kernels/detail/gpu_runtime.h>
#include <composer/kernels/detail/norm_kernels.h>
#include <composer/kernels/detail/packed_tensors.h>

namespace composer::kernels::detail {
namespace {

using composer::detail::fills_packs;
using composer::detail::gpu_runtime;
using composer::detail::has_float_type;
using composer::detail::packed;
using composer::detail::uses_cuda_kernels;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct GpuBatchNorm : torch::autograd::Function<GpuBatchNorm> {
  // The tensors of `arguments` are repeated as parameters, where autograd can see them.
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x,
                            const at::Tensor& /*weight*/, const at::Tensor& /*bias*/,
                            const std::optional<at::Tensor>& residual,
                            const BatchNormArguments* arguments) {
    const auto [y, memo] = gpu_runtime().norm_kernels->forward(x, *arguments);
    context->save_for_backward({x, memo.coefficients, memo.passed});
    context->saved_data["residual"] = residual.has_value();
    return y;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    if (at::GradMode::is_enabled()) {
      throw Error("the fused BatchNorm has no second derivative; set cuda_kernels to false");
    }
    const variable_list saved = context->get_saved_variables();
    const auto [input, weight, bias, residual] =
        gpu_runtime().norm_kernels->backward(packed(gradients[0]), saved[0], {saved[1], saved[2]},
                                             context->saved_data["residual"].toBool());
    return {input, weight, bias, residual, at::Tensor()};
  }
};

}  // namespace

bool has_gpu_batch_norm(const at::Tensor& input, const BatchNormArguments& arguments) {
  return uses_cuda_kernels(input.device()) && !arguments.sum_over_ranks && has_float_type(input) &&
         fills_packs(input, 1);
}

at::Tensor gpu_batch_norm(const at::Tensor& input, const BatchNormArguments& arguments) {
  BatchNormArguments ready = arguments;
  std::optional<at::Tensor> residual;
  if (arguments.residual.defined()) residual = ready.residual = packed(arguments.residual);
  if (!ready.training) return gpu_runtime().norm_kernels->forward(packed(input), ready).output;
  const int64_t pixels = input.numel() / input.size(1);
  require_variance(static_cast<double>(pixels));
  return GpuBatchNorm::apply(packed(input), ready.weight, ready.bias, residual, &ready);
}

}  // namespace composer::kernels::detail
