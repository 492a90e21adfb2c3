#include <composer/kernels/linear_cross_entropy.h>

#include <algorithm>
#include <optional>

#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>
#include <torch/autograd.h>

#include <composer/base/detail/divide_up.h>
#include <composer/base/error.h>
#include <composer/kernels/detail/chunk_scores.h>
#include <composer/kernels/detail/device_errors.h>
#include <composer/kernels/id_range.h>
#include <composer/kernels/matrix_product.h>
#include <composer/kernels/span.h>

namespace composer::kernels {
namespace {

using composer::detail::divide_up;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::ScalarType precise_type(const at::Tensor& x) {
  return at::promote_types(x.scalar_type(), at::kFloat);
}

/// Each chunk reads the whole weight twice and rewrites its gradient, which few rows would not
/// repay. A GPU needs more of them, to have work for all its cores.
int64_t rows_per_chunk(int64_t rows, const at::Tensor& weight) {
  constexpr int64_t least_rows = 512;
  constexpr int64_t most_gpu_rows = 8192;
  constexpr int64_t cpu_logits = 1 << 22;
  constexpr int64_t gpu_logits = 1 << 27;
  const int64_t most = weight.is_cpu()
                           ? std::max(least_rows, cpu_logits / weight.size(0))
                           : std::clamp(gpu_logits / weight.size(0), least_rows, most_gpu_rows);
  return divide_up(rows, divide_up(rows, most));
}

/// Casts a weight or a bias. On a GPU it also adds classes of zeros, since cuBLAS has its fast
/// kernels only for aligned rows of logits, and GPT-2 has 50257.
at::Tensor cast_classes(const at::Tensor& x, at::ScalarType type) {
  constexpr int64_t alignment = 64;
  const int64_t classes = x.size(0);
  if (x.is_cpu() || classes % alignment == 0) return x.to(type);
  at::DimVector shape(x.sizes());
  shape[0] = divide_up(classes, alignment) * alignment;
  at::Tensor padded = at::empty(shape, x.options().dtype(type));
  padded.slice(0, 0, classes).copy_(x);
  padded.slice(0, classes).zero_();
  return padded;
}

/// The logits' gradient is made before the loss scale is known, and in fp16 most of it would be
/// subnormal. So a GPU keeps it in a unit that fills fp16's range, and its products in fp32.
bool is_scaled(const at::Tensor& x) { return !x.is_cpu() && x.scalar_type() == at::kHalf; }

/// No logit's gradient is greater than its row's weight.
at::Tensor gradient_unit(const at::Tensor& weights) {
  constexpr double greatest_in_units = 1 << 15;
  constexpr double least_weight = 1e-30;
  return weights.abs().max().clamp_min(least_weight) / greatest_in_units;
}

at::Tensor product(const at::Tensor& left, const at::Tensor& right) {
  return is_scaled(left) ? at::mm(left, right, at::kFloat) : matrix_product(left, right);
}

/// A sum over chunks is kept in full precision, whatever the type of its factors.
void add_product(at::Tensor& sum, const at::Tensor& left, const at::Tensor& right) {
  if (!sum.defined()) {
    sum = product(left, right).to(precise_type(left));
  } else if (sum.dtype() == left.dtype()) {
    matrix_product(left, right, sum, sum);
  } else {
    sum += product(left, right);
  }
}

struct Wanted {
  bool hidden;
  bool weight;
  bool bias;

  bool any() const { return hidden || weight || bias; }
};

/// The gradients are made in the forward pass, while each chunk's logits are at hand.
struct FusedLoss : torch::autograd::Function<FusedLoss> {
  static variable_list forward(AutogradContext* context, const at::Tensor& hidden,
                               const at::Tensor& weight, const std::optional<at::Tensor>& bias,
                               const WeightedLabels& targets, at::ScalarType type, Wanted wanted) {
    const int64_t rows = hidden.size(0);
    const int64_t classes = weight.size(0);
    const at::Tensor cast_weight = cast_classes(weight, type);
    const at::Tensor cast_bias = bias ? cast_classes(*bias, type) : at::Tensor();
    const at::Tensor each = at::empty({rows}, hidden.options().dtype(precise_type(cast_weight)));
    const at::Tensor likeliest = at::empty_like(targets.labels);
    const int64_t chunk_rows = rows_per_chunk(rows, weight);
    const at::Tensor buffer = at::empty({chunk_rows, cast_weight.size(0)}, cast_weight.options());

    const bool scales = wanted.any() && is_scaled(buffer);
    const at::Tensor unit = scales ? gradient_unit(targets.weights) : at::Tensor();
    const at::Tensor weights = scales ? targets.weights / unit : targets.weights;
    const at::Tensor d_hidden = wanted.hidden
                                    ? at::empty(hidden.sizes(), (scales ? each : buffer).options())
                                    : at::Tensor();
    at::Tensor d_weight;
    at::Tensor d_bias = wanted.bias ? at::zeros({classes}, each.options()) : at::Tensor();

    for (int64_t first = 0; first < rows; first += chunk_rows) {
      const auto part = [&](const at::Tensor& x) { return x.slice(0, first, first + chunk_rows); };
      const at::Tensor inputs = part(hidden).to(type);
      at::Tensor logits = buffer.slice(0, 0, inputs.size(0));
      matrix_product(inputs, cast_weight.t(), cast_bias, logits);
      detail::score_chunk(logits,
                          {{part(targets.labels), part(weights), targets.smoothing},
                           classes,
                           part(each),
                           part(likeliest)},
                          wanted.any());
      if (wanted.hidden && scales) {
        part(d_hidden).copy_(product(logits, cast_weight));
      } else if (wanted.hidden) {
        at::Tensor to = part(d_hidden);
        matrix_product(logits, cast_weight, {}, to);
      }
      if (wanted.weight) add_product(d_weight, logits.t(), inputs);
      if (wanted.bias) {
        d_bias += logits.sum(0, /*keepdim=*/false, each.scalar_type()).slice(0, 0, classes);
      }
    }
    if (wanted.weight) d_weight = d_weight.slice(0, 0, classes);
    context->save_for_backward({d_hidden, d_weight, d_bias, unit});
    context->mark_non_differentiable({each, likeliest});
    return {(each * targets.weights).sum(), each, likeliest};
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    if (at::GradMode::is_enabled()) {
      throw Error("the fused cross-entropy has no second derivative; set fast_paths to false");
    }
    variable_list results = context->get_saved_variables();
    const at::Tensor factor =
        results.back().defined() ? gradients[0] * results.back() : gradients[0];
    results.pop_back();
    for (at::Tensor& result : results) {
      if (result.defined()) result = result.to(precise_type(result)) * factor;
    }
    results.resize(results.size() + 3);
    return results;
  }
};

CrossEntropies fuse(const at::Tensor& hidden, const at::Tensor& weight, const at::Tensor& bias,
                    const WeightedLabels& targets) {
  if (hidden.size(0) == 0) return cross_entropies(at::linear(hidden, weight, bias), targets);
  const Span span("composer::linear", hidden, weight, bias);
  const at::DeviceType device = hidden.device().type();
  const at::ScalarType type = at::autocast::is_autocast_enabled(device)
                                  ? at::autocast::get_autocast_dtype(device)
                                  : weight.scalar_type();
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  const auto wants = [](const at::Tensor& x) {
    return at::GradMode::is_enabled() && x.defined() && x.requires_grad();
  };
  const variable_list results = FusedLoss::apply(
      hidden, weight, bias.defined() ? std::optional(bias) : std::nullopt,
      WeightedLabels{targets.labels.contiguous(), targets.weights.contiguous(), targets.smoothing},
      type, Wanted{wants(hidden), wants(weight), wants(bias)});
  return {results[0], results[1], results[2]};
}

}  // namespace

CrossEntropies cross_entropies(const at::Tensor& logits, const WeightedLabels& targets) {
  const at::Tensor counts = targets.weights != 0;
  const at::Tensor each =
      at::where(counts,
                at::cross_entropy_loss(logits.to(precise_type(logits)), targets.labels, {},
                                       at::Reduction::None,
                                       /*ignore_index=*/-100, targets.smoothing),
                0);
  return {(each * targets.weights).sum(), each.detach(), logits.argmax(1) * counts};
}

CrossEntropies linear_cross_entropies(const at::Tensor& hidden, const at::Tensor& weight,
                                      const at::Tensor& bias, const WeightedLabels& targets) {
  const int64_t classes = weight.size(0);
  const at::Tensor labels =
      composer::detail::checked_ids(targets.labels, classes, "class", [=](const at::Tensor& ids) {
        if (const auto stray = id_outside(ids, classes)) {
          throw Error("the label {} is not one of the {} classes; count labels from 0", *stray,
                      classes);
        }
      });
  if (!hidden.is_cpu()) {
    // Finding the rows that count would wait. The others become zeros, lest they spread a NaN.
    return fuse(hidden.masked_fill((targets.weights == 0).unsqueeze(1), 0), weight, bias,
                {labels, targets.weights, targets.smoothing});
  }
  const at::Tensor rows = targets.weights.nonzero().squeeze(1);
  const auto pick = [&](const at::Tensor& x) { return x.index_select(0, rows); };
  const auto [sum, each, likeliest] = fuse(
      pick(hidden), weight, bias, {pick(targets.labels), pick(targets.weights), targets.smoothing});
  const auto spread = [&](const at::Tensor& x) {
    return x.new_zeros({hidden.size(0)}).index_copy_(0, rows, x);
  };
  return {sum, spread(each), spread(likeliest)};
}

}  // namespace composer::kernels
