#include <composer/kernels/linear_cross_entropy.h>

#include <algorithm>
#include <optional>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <torch/autograd.h>

#include <composer/base/divide_up.h>
#include <composer/base/error.h>
#include <composer/kernels/detail/exponentials.h>
#include <composer/kernels/id_range.h>
#include <composer/kernels/matrix_product.h>
#include <composer/kernels/span.h>

namespace composer::kernels {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// Each chunk reads the whole weight twice and rewrites its gradient, which fewer rows would not
/// repay.
constexpr int64_t least_chunk_rows = 512;
constexpr int64_t least_chunk_logits = 1 << 22;
constexpr int64_t least_logits_per_thread = 1 << 14;

at::ScalarType precise_type(const at::Tensor& x) {
  return at::promote_types(x.scalar_type(), at::kFloat);
}

/// Some rows' targets, and where their scores go.
struct Chunk {
  WeightedLabels targets;
  at::Tensor each;
  at::Tensor likeliest;
};

void score_with_simd(const at::Tensor& logits, const Chunk& chunk, bool differentiate) {
  const int64_t classes = logits.size(1);
  auto* const rows = logits.mutable_data_ptr<float>();
  const auto* const labels = chunk.targets.labels.const_data_ptr<int64_t>();
  const auto* const weights = chunk.targets.weights.const_data_ptr<float>();
  const auto smoothing = static_cast<float>(chunk.targets.smoothing);
  auto* const each = chunk.each.mutable_data_ptr<float>();
  auto* const likeliest = chunk.likeliest.mutable_data_ptr<int64_t>();
  const int64_t grain = divide_up(least_logits_per_thread, classes);
  at::parallel_for(0, logits.size(0), grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const detail::RowScore score =
          detail::score_row({rows + (i * classes), static_cast<size_t>(classes)},
                            {labels[i], weights[i], smoothing}, differentiate);
      each[i] = score.cross_entropy;
      likeliest[i] = score.likeliest;
    }
  });
}

void score_with_aten(const at::Tensor& logits, const Chunk& chunk, bool differentiate) {
  const auto& [labels, weights, smoothing] = chunk.targets;
  const at::Tensor logs = logits.log_softmax(1, precise_type(logits));
  const at::Tensor places = labels.unsqueeze(1);
  const at::Tensor counts = weights != 0;
  at::Tensor each = logs.gather(1, places).squeeze(1) * (smoothing - 1);
  if (smoothing > 0) each -= logs.mean(1) * smoothing;
  chunk.each.copy_(at::where(counts, each, 0));
  chunk.likeliest.copy_(logits.argmax(1) * counts);
  if (!differentiate) return;
  logs.exp_().sub_(smoothing / static_cast<double>(logits.size(1)));
  logs.scatter_add_(1, places, at::full_like(places, smoothing - 1, logs.options()));
  logits.copy_(logs.mul_(weights.unsqueeze(1)));
}

/// Fills the chunk's scores. With `differentiate`, the logits become their gradient.
void score(const at::Tensor& logits, const Chunk& chunk, bool differentiate) {
  const bool has_simd = logits.is_cpu() && logits.scalar_type() == at::kFloat;
  (has_simd ? score_with_simd : score_with_aten)(logits, chunk, differentiate);
}

/// A sum over chunks is kept in full precision, whatever the type of its factors.
void add_product(at::Tensor& sum, const at::Tensor& left, const at::Tensor& right) {
  if (!sum.defined()) {
    sum = matrix_product(left, right).to(precise_type(left));
  } else if (sum.dtype() == left.dtype()) {
    matrix_product(left, right, sum, sum);
  } else {
    sum += matrix_product(left, right);
  }
}

struct Wanted {
  bool hidden;
  bool weight;
  bool bias;
};

/// The gradients are made in the forward pass, while each chunk's logits are at hand.
struct FusedLoss : torch::autograd::Function<FusedLoss> {
  static variable_list forward(AutogradContext* context, const at::Tensor& hidden,
                               const at::Tensor& weight, const std::optional<at::Tensor>& bias,
                               const WeightedLabels& targets, at::ScalarType type, Wanted wanted) {
    const int64_t rows = hidden.size(0);
    const at::Tensor cast_weight = weight.to(type);
    const at::Tensor cast_bias = bias ? bias->to(type) : at::Tensor();
    const at::Tensor each = at::empty({rows}, hidden.options().dtype(precise_type(cast_weight)));
    const at::Tensor likeliest = at::empty_like(targets.labels);
    const int64_t most_rows = std::max(least_chunk_rows, least_chunk_logits / weight.size(0));
    const int64_t chunk_rows = divide_up(rows, divide_up(rows, most_rows));
    const at::Tensor buffer = at::empty({chunk_rows, weight.size(0)}, cast_weight.options());
    const at::Tensor d_hidden =
        wanted.hidden ? at::empty(hidden.sizes(), buffer.options()) : at::Tensor();
    at::Tensor d_weight;
    at::Tensor d_bias = wanted.bias ? at::zeros(bias->sizes(), each.options()) : at::Tensor();

    for (int64_t first = 0; first < rows; first += chunk_rows) {
      const auto part = [&](const at::Tensor& x) { return x.slice(0, first, first + chunk_rows); };
      const at::Tensor inputs = part(hidden).to(type);
      at::Tensor logits = buffer.slice(0, 0, inputs.size(0));
      matrix_product(inputs, cast_weight.t(), cast_bias, logits);
      score(logits,
            {{part(targets.labels), part(targets.weights), targets.smoothing},
             part(each),
             part(likeliest)},
            wanted.hidden || wanted.weight || wanted.bias);
      if (wanted.hidden) {
        at::Tensor to = part(d_hidden);
        matrix_product(logits, cast_weight, {}, to);
      }
      if (wanted.weight) add_product(d_weight, logits.t(), inputs);
      if (wanted.bias) d_bias += logits.sum(0, /*keepdim=*/false, each.scalar_type());
    }
    context->save_for_backward({d_hidden, d_weight, d_bias});
    context->mark_non_differentiable({each, likeliest});
    return {(each * targets.weights).sum(), each, likeliest};
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    if (at::GradMode::is_enabled()) {
      throw Error("the fused cross-entropy has no second derivative; set fast_paths to false");
    }
    variable_list results = context->get_saved_variables();
    for (at::Tensor& result : results) {
      if (result.defined()) result = result.to(precise_type(result)) * gradients[0];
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
  if (const auto stray = id_outside(targets.labels, weight.size(0))) {
    throw Error("the label {} is not one of the {} classes", *stray, weight.size(0));
  }
  // Finding the rows that count would wait for an accelerator.
  if (!hidden.is_cpu()) return fuse(hidden, weight, bias, targets);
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
