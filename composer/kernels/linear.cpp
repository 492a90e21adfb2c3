#include <composer/kernels/linear.h>

#include <algorithm>
#include <optional>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <torch/autograd.h>

#include <composer/kernels/detail/small_product.h>
#include <composer/kernels/matrix_product.h>

namespace composer::kernels {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Below these a batch does not fill a vector; above them, packing pays.
constexpr int64_t least_batch = 16;
constexpr int64_t most_batch = 128;
constexpr int64_t most_features = 2048;
constexpr int64_t most_weights = 1 << 20;
constexpr int64_t least_multiplies_per_thread = 1 << 19;

template <class T>
detail::Matrix<T> matrix(T* data, const at::Tensor& shape) {
  return {data, shape.stride(0), shape.stride(1)};
}
detail::Matrix<const float> read(const at::Tensor& x) {
  return matrix(x.const_data_ptr<float>(), x);
}
detail::Matrix<float> write(const at::Tensor& x) { return matrix(x.mutable_data_ptr<float>(), x); }

void multiply_small(int64_t rows, const detail::Product& product) {
  const int64_t grain = 1 + (least_multiplies_per_thread / (product.columns * product.depth));
  at::parallel_for(0, rows, grain,
                   [&](int64_t begin, int64_t end) { detail::multiply_rows(product, begin, end); });
}

at::Tensor transposed_copy(const at::Tensor& x) {
  const int64_t rows = x.size(0);
  const int64_t columns = x.size(1);
  at::Tensor copy = at::empty({columns, rows}, x.options());
  const auto from = read(x);
  auto* const to = copy.mutable_data_ptr<float>();
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < rows; ++row) to[(column * rows) + row] = from.at(row, column);
  }
  return copy;
}

/// a x b, where `a` may have any strides.
at::Tensor small_product(const at::Tensor& a, const at::Tensor& b) {
  const at::Tensor right = b.contiguous();
  at::Tensor result = at::empty({a.size(0), b.size(1)}, a.options());
  multiply_small(a.size(0), {read(a), read(right), write(result), b.size(1), a.size(1)});
  return result;
}

struct Small {
  static at::Tensor product(const at::Tensor& a, const at::Tensor& b) {
    return small_product(a, b);
  }

  static at::Tensor output(const at::Tensor& x, const at::Tensor& weight,
                           const std::optional<at::Tensor>& bias) {
    // The transpose of the output is weight x the transpose of the input.
    const at::Tensor columns = transposed_copy(x);
    at::Tensor y = at::empty({x.size(0), weight.size(0)}, x.options());
    const detail::Matrix<float> y_transposed{y.mutable_data_ptr<float>(), 1, y.size(1)};
    multiply_small(weight.size(0), {read(weight), read(columns), y_transposed, x.size(0), x.size(1),
                                    bias ? bias->const_data_ptr<float>() : nullptr});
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
    const at::Tensor& dy = gradients[0];
    // A backward pass that is itself differentiated needs operations that autograd knows.
    const auto product = [](const at::Tensor& a, const at::Tensor& b) {
      return at::GradMode::is_enabled() ? at::mm(a, b) : Size::product(a, b);
    };
    variable_list results(3);
    if (context->needs_input_grad(0)) results[0] = product(dy, saved[1]);
    if (context->needs_input_grad(1)) {
      // Laid out like the weight, so that it need not be copied.
      results[1] =
          saved[1].is_contiguous() ? product(dy.t(), saved[0]) : product(saved[0].t(), dy).t();
    }
    if (context->saved_data["bias"].toBool() && context->needs_input_grad(2))
      results[2] = dy.sum(0);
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
