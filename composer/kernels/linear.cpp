#include <composer/kernels/linear.h>

#include <algorithm>
#include <optional>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <torch/autograd.h>

#include <composer/kernels/detail/finish.h>
#include <composer/kernels/detail/small_product.h>
#include <composer/kernels/detail/tensor_matrices.h>
#include <composer/kernels/matrix_product.h>

namespace composer::kernels {
namespace {

using detail::source_matrix;
using detail::target_matrix;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Below these a batch does not fill a vector; above them, packing pays.
constexpr int64_t least_batch = 16;
constexpr int64_t most_batch = 128;
constexpr int64_t most_features = 2048;
constexpr int64_t most_weights = 1 << 20;
constexpr int64_t least_linear_work_per_thread = 1 << 19;

/// Calls `work(begin, end)` for each thread's rows of the result.
template <class Work>
void share_rows(int64_t rows, const detail::Product& product, const Work& work) {
  const int64_t grain = 1 + (least_linear_work_per_thread / (product.columns * product.depth));
  at::parallel_for(0, rows, grain, work);
}

/// a x b, where `a` may have any strides.
at::Tensor small_product(const at::Tensor& a, const at::Tensor& b) {
  const at::Tensor right = b.contiguous();
  at::Tensor result = at::empty({a.size(0), b.size(1)}, a.options());
  const detail::Product product{source_matrix(a), source_matrix(right), target_matrix(result),
                                b.size(1), a.size(1)};
  share_rows(a.size(0), product,
             [&](int64_t begin, int64_t end) { detail::multiply_rows(product, begin, end); });
  return result;
}

struct Small {
  static at::Tensor product(const at::Tensor& a, const at::Tensor& b) {
    return small_product(a, b);
  }

  static at::Tensor output(const at::Tensor& x, const at::Tensor& weight,
                           const std::optional<at::Tensor>& bias) {
    // The transpose of the output is weight x the transpose of the input.
    const int64_t batch = x.size(0);
    const int64_t depth = x.size(1);
    const at::Tensor scratch = at::empty({depth + weight.size(0), batch}, x.options());
    const detail::Matrix<float> y_transposed = target_matrix(scratch).from(depth, 0);
    detail::transpose(source_matrix(x), target_matrix(scratch), batch, depth);
    const detail::Product product{source_matrix(weight),
                                  source_matrix(scratch),
                                  y_transposed,
                                  batch,
                                  depth,
                                  bias ? bias->const_data_ptr<float>() : nullptr};
    at::Tensor y = at::empty({batch, weight.size(0)}, x.options());
    share_rows(weight.size(0), product, [&, to = target_matrix(y)](int64_t begin, int64_t end) {
      detail::multiply_rows(product, begin, end);
      detail::transpose(source_matrix(scratch).from(depth + begin, 0), to.from(0, begin),
                        end - begin, batch);
    });
    return y;
  }
};

struct Large {
  static at::Tensor product(const at::Tensor& a, const at::Tensor& b) {
    return matrix_product(a, b);
  }

  static at::Tensor output(const at::Tensor& x, const at::Tensor& weight,
                           const std::optional<at::Tensor>& bias) {
    return matrix_product(x, weight.t(), bias.value_or(at::Tensor()));
  }
};

template <class Size>
struct Linear : torch::autograd::Function<Linear<Size>> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const std::optional<at::Tensor>& bias) {
    context->save_for_backward({x, weight});
    context->saved_data["bias"] = bias.has_value();
    return Size::output(x, weight, bias);
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const auto unfinished = detail::finish_gradients(
        gradients[0], /*relu_output=*/{},
        context->saved_data["bias"].toBool() && context->needs_input_grad(2));
    const at::Tensor& dy = unfinished.product;
    // A backward pass that is itself differentiated needs operations that autograd knows.
    const auto product = [](const at::Tensor& a, const at::Tensor& b) {
      return at::GradMode::is_enabled() ? at::mm(a, b) : Size::product(a, b);
    };
    variable_list results{{}, {}, unfinished.bias};
    if (context->needs_input_grad(0)) results[0] = product(dy, saved[1]);
    if (context->needs_input_grad(1)) {
      // Laid out like the weight, so that it need not be copied.
      results[1] =
          saved[1].is_contiguous() ? product(dy.t(), saved[0]) : product(saved[0].t(), dy).t();
    }
    return results;
  }
};

bool is_cpu_float(const at::Tensor& tensor) {
  return tensor.is_cpu() && tensor.scalar_type() == at::kFloat && tensor.layout() == at::kStrided &&
         tensor.numel() > 0;
}

/// Whatever does not fit is left to ATen, and so are its errors.
bool is_ours(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  return is_cpu_float(x) && x.dim() >= 2 && is_cpu_float(weight) && weight.dim() == 2 &&
         x.size(-1) == weight.size(1) &&
         (!bias.defined() || (is_cpu_float(bias) && bias.dim() == 1 && bias.is_contiguous() &&
                              bias.size(0) == weight.size(0))) &&
         !at::autocast::is_autocast_enabled(at::kCPU);
}

bool is_small(const at::Tensor& x, const at::Tensor& weight) {
  return x.dim() == 2 && x.size(0) >= least_batch && x.size(0) <= most_batch &&
         weight.numel() <= most_weights &&
         std::max(weight.size(0), weight.size(1)) <= most_features;
}

}  // namespace

at::Tensor linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias) {
  if (!is_ours(input, weight, bias)) return at::linear(input, weight, bias);
  const auto maybe_bias = bias.defined() ? std::optional(bias) : std::nullopt;
  if (is_small(input, weight)) return Linear<Small>::apply(input, weight, maybe_bias);

  const at::Tensor rows = input.flatten(0, -2);
  if (!has_faster_product(rows, weight.t())) return at::linear(input, weight, bias);
  const at::Tensor output = Linear<Large>::apply(rows, weight, maybe_bias);
  return input.dim() == 2 ? output : output.unflatten(0, input.sizes().slice(0, input.dim() - 1));
}

}  // namespace composer::kernels
