#include <composer/kernels/batch_norm.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <torch/autograd.h>
#include <torch/csrc/autograd/graph_task.h>

#include <composer/base/error.h>
#include <composer/kernels/detail/batch_norm_gpu.h>
#include <composer/kernels/detail/batch_norm_ranks.h>
#include <composer/kernels/detail/batch_norm_rows.h>
#include <composer/kernels/detail/capsule.h>
#include <composer/kernels/detail/channel_sums.h>
#include <composer/kernels/detail/finish.h>
#include <composer/kernels/detail/pooler.h>
#include <composer/kernels/detail/remake.h>
#include <composer/kernels/detail/tensor_images.h>

namespace composer::kernels {
namespace {

using detail::channels_last;
using detail::for_each_part;
using detail::Pooler;
using detail::Remake;
using detail::Rows;
using detail::Stretch;
using detail::sum_channels;
using detail::SumOverRanks;
using detail::Sums;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Smaller outputs are not worth another pass.
constexpr size_t least_remade_bytes = size_t{1} << 20;

const float* readable(const at::Tensor& tensor) { return detail::floats_of(tensor); }
float* writable(const at::Tensor& tensor) { return tensor.mutable_data_ptr<float>(); }

void add_other_ranks(std::vector<double>& sums, const SumOverRanks& sum_over_ranks, bool backward) {
  const at::Tensor shared = at::tensor(sums, at::kDouble);
  sum_over_ranks(shared, backward);
  std::copy_n(shared.const_data_ptr<double>(), sums.size(), sums.begin());
}

/// The per-channel values that the forward pass works out and the backward pass needs again.
class Coefficients {
 public:
  explicit Coefficients(at::Tensor table) : table_(std::move(table)) {}
  explicit Coefficients(int64_t channels) : table_(at::empty({4, channels}, at::kFloat)) {}

  void set(int64_t channel, double mean, double variance, const BatchNormArguments& arguments) {
    const double inverse_deviation = 1 / std::sqrt(variance + arguments.eps);
    row(0)[channel] = static_cast<float>(mean);
    row(1)[channel] = static_cast<float>(readable(arguments.weight)[channel] * inverse_deviation);
    row(2)[channel] = readable(arguments.bias)[channel];
    row(3)[channel] = static_cast<float>(inverse_deviation);
  }

  detail::Normalization normalization() const { return {row(0), row(1), row(2)}; }
  const float* inverse_deviation() const { return row(3); }
  const at::Tensor& table() const { return table_; }

 private:
  float* row(int64_t index) const { return writable(table_) + (index * table_.size(1)); }

  at::Tensor table_;
};

/// Also moves the running statistics towards the batch's.
Coefficients from_moments(const std::vector<double>& sums, const BatchNormArguments& arguments) {
  const int64_t channels = arguments.weight.numel();
  const double count = sums.back();
  detail::require_variance(count);
  Coefficients coefficients(channels);
  float* const running_mean = writable(arguments.running_mean);
  float* const running_var = writable(arguments.running_var);
  for (int64_t c = 0; c < channels; ++c) {
    const double mean = sums[c] / count;
    const double variance = std::max((sums[channels + c] / count) - (mean * mean), 0.0);
    coefficients.set(c, mean, variance, arguments);
    running_mean[c] += arguments.momentum * (mean - running_mean[c]);
    running_var[c] += arguments.momentum * ((variance * count / (count - 1)) - running_var[c]);
  }
  return coefficients;
}

at::Tensor normalize(const at::Tensor& x, const Coefficients& coefficients, bool relu,
                     const at::Tensor& residual = {}) {
  at::Tensor y = at::empty(x.sizes(), x.options(), channels_last);
  const auto norm = coefficients.normalization();
  float* const output = writable(y);
  for_each_part(x, [&](Rows rows, int64_t /*part*/) {
    detail::normalize(rows, readable(x), norm, readable(residual), relu, output);
  });
  return y;
}

at::Tensor normalize_and_pool(const at::Tensor& x, const Coefficients& coefficients, bool relu,
                              const Pooler& pooler, const at::Tensor& places) {
  const auto norm = coefficients.normalization();
  const int64_t channels = x.size(1);
  const auto make = [&, from = readable(x)](Stretch pixels, float* to) {
    detail::normalize({0, pixels.end - pixels.begin, channels}, from + (pixels.begin * channels),
                      norm, nullptr, relu, to);
  };
  return pooler.pool_pieces(make, places);
}

/// The gradient of what was normalised, which after a pooling exists only in pieces.
struct Incoming {
  at::Tensor gradient;
  const Pooler* pooler;
  at::Tensor places;

  /// Calls `work(piece, offset, gradient)`. The piece's rows count from `offset` floats into the
  /// input, and from the start of `gradient`.
  template <class Work>
  void for_each_piece(Rows rows, const Work& work) const {
    if (pooler == nullptr) return work(rows, 0, readable(gradient));
    // In these pieces, the sums round as they do where the layers are not fused.
    pooler->spread_pieces(gradient, places, {rows.begin, rows.end}, detail::summed_rows,
                          [&](Stretch pixels, const float* from) {
                            work(Rows{0, pixels.end - pixels.begin, rows.channels},
                                 pixels.begin * rows.channels, from);
                          });
  }
};

/// Whether nothing can read the input after this backward pass.
bool give_up_input(AutogradContext& context) {
  if (torch::autograd::get_current_graph_task_keep_graph()) return false;
  auto& saved = context.saved_data;
  const auto remake = saved.find("remake");
  const bool is_lent =
      remake != saved.end() && detail::from_capsule<Remake>(remake->second).use_count() > 1;
  saved.erase("remake");
  return saved["owns_input"].toBool() && !is_lent;
}

/// With a pooling, there must be no residual.
struct FusedBatchNorm : torch::autograd::Function<FusedBatchNorm> {
  // The tensors of `arguments` are repeated as parameters, where autograd can see them.
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x,
                            const at::Tensor& /*weight*/, const at::Tensor& /*bias*/,
                            const std::optional<at::Tensor>& residual,
                            const BatchNormArguments* arguments) {
    auto sums = sum_channels(
        x, [&](Rows rows, Sums part) { detail::sum_moments(rows, readable(x), part); });
    if (arguments->sum_over_ranks) {
      add_other_ranks(sums, arguments->sum_over_ranks, /*backward=*/false);
      context->saved_data["ranks"] = detail::to_capsule(arguments->sum_over_ranks);
    }
    const Coefficients coefficients = from_moments(sums, *arguments);
    at::Tensor y;
    at::Tensor places;
    if (arguments->pooling) {
      Pooler pooler(x, *arguments->pooling);
      places = pooler.empty_places();
      y = normalize_and_pool(x, coefficients, arguments->relu, pooler, places);
      context->saved_data["pooler"] = detail::to_capsule(std::move(pooler));
    } else if (residual) {
      y = normalize(x, coefficients, arguments->relu, residual->contiguous(channels_last));
    } else {
      y = normalize(x, coefficients, arguments->relu);
      if (arguments->owns_input && x.nbytes() >= least_remade_bytes) {
        context->saved_data["remake"] = detail::to_capsule(
            std::make_shared<Remake::element_type>([x, coefficients, relu = arguments->relu] {
              return normalize(x, coefficients, relu);
            }));
      }
    }
    context->save_for_backward(
        {x, coefficients.table(), residual && arguments->relu ? y : at::Tensor(), places});
    context->saved_data["owns_input"] = arguments->owns_input;
    context->saved_data["count"] = sums.back();
    context->saved_data["relu"] = arguments->relu;
    context->saved_data["residual"] = residual.has_value();
    return y;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    if (at::GradMode::is_enabled()) {
      throw Error("the fused BatchNorm has no second derivative; set fast_paths to false");
    }
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& x = saved[0];
    const Coefficients coefficients(saved[1]);
    const at::Tensor& y = saved[2];
    const auto norm = coefficients.normalization();
    const int64_t channels = x.size(1);

    const auto pooler = context->saved_data.find("pooler");
    Incoming incoming{gradients[0].contiguous(channels_last),
                      pooler != context->saved_data.end()
                          ? &detail::from_capsule<Pooler>(pooler->second)
                          : nullptr,
                      saved[3].defined() ? saved[3].contiguous(channels_last) : at::Tensor()};
    const at::Tensor cut = y.defined() ? at::empty_like(y) : incoming.gradient;
    float* const cut_gradient = y.defined() ? writable(cut) : nullptr;
    const bool recompute_relu = context->saved_data["relu"].toBool() && !y.defined();
    auto sums = sum_channels(x, [&](Rows rows, Sums part) {
      incoming.for_each_piece(rows, [&](Rows piece, int64_t offset, const float* gradient) {
        detail::sum_gradients(piece, readable(x) + offset, norm,
                              {gradient, readable(y), cut_gradient, recompute_relu}, part);
      });
    });
    incoming.gradient = cut;

    const at::Tensor weight_gradient = at::empty({channels}, at::kFloat);
    const at::Tensor bias_gradient = at::empty({channels}, at::kFloat);
    for (int64_t c = 0; c < channels; ++c) {
      writable(bias_gradient)[c] = sums[c];
      writable(weight_gradient)[c] = sums[channels + c] * coefficients.inverse_deviation()[c];
    }

    if (const auto ranks = context->saved_data.find("ranks"); ranks != context->saved_data.end()) {
      add_other_ranks(sums, detail::from_capsule<SumOverRanks>(ranks->second), /*backward=*/true);
    }
    std::vector<float> gradient_mean(channels);
    std::vector<float> slope(channels);
    const double count = context->saved_data["count"].toDouble();
    for (int64_t c = 0; c < channels; ++c) {
      const double inverse_deviation = coefficients.inverse_deviation()[c];
      gradient_mean[c] = sums[c] / count;
      slope[c] = sums[channels + c] * inverse_deviation * inverse_deviation / count;
    }

    // Memory that has just been read is written without being fetched again.
    const at::Tensor dx =
        give_up_input(*context) ? x.detach() : at::empty(x.sizes(), x.options(), channels_last);
    float* const output = writable(dx);
    for_each_part(x, [&](Rows rows, int64_t /*part*/) {
      incoming.for_each_piece(rows, [&](Rows piece, int64_t offset, const float* gradient) {
        detail::input_gradient(piece, readable(x) + offset, norm,
                               {.gradient = gradient, .recompute_relu = recompute_relu},
                               {gradient_mean.data(), slope.data()}, output + offset);
      });
    });
    const bool has_residual = context->saved_data["residual"].toBool();
    return {dx, weight_gradient, bias_gradient, has_residual ? cut : at::Tensor(), at::Tensor()};
  }
};

at::Tensor batch_norm_on_one_rank(const at::Tensor& x, const BatchNormArguments& arguments) {
  if (arguments.training && x.dim() >= 2 && x.numel() > 0) {
    detail::require_variance(static_cast<double>(detail::rows_of(x)));
  }
  // ATen's CPU kernel is accurate only on contiguous input.
  const bool relayout = arguments.training && x.is_cpu() && x.scalar_type() == at::kFloat;
  return at::batch_norm(relayout ? x.contiguous() : x, arguments.weight, arguments.bias,
                        arguments.running_mean, arguments.running_var, arguments.training,
                        arguments.momentum, arguments.eps, /*cudnn_enabled=*/true);
}

}  // namespace

Remake detail::remake_of(const at::Tensor& y) {
  const auto* node = dynamic_cast<torch::autograd::CppNode<FusedBatchNorm>*>(y.grad_fn().get());
  if (node == nullptr || y._version() > 0) return nullptr;
  const auto remake = node->ctx_.saved_data.find("remake");
  return remake != node->ctx_.saved_data.end() ? from_capsule<Remake>(remake->second) : nullptr;
}

at::Tensor batch_norm(const at::Tensor& input, const BatchNormArguments& arguments) {
  if (!can_fuse_batch_norm(input, arguments)) return batch_norm_reference(input, arguments);
  if (arguments.pooling && (!arguments.training || arguments.residual.defined() ||
                            !Pooler::takes(input, *arguments.pooling))) {
    BatchNormArguments unpooled = arguments;
    unpooled.pooling.reset();
    return pool2d(batch_norm(input, unpooled), *arguments.pooling);
  }
  if (detail::has_gpu_batch_norm(input, arguments)) return detail::gpu_batch_norm(input, arguments);
  if (!input.is_cpu() || input.scalar_type() != at::kFloat) {
    return batch_norm_reference(input, arguments);
  }
  if (!arguments.training) {
    at::Tensor y = at::empty(input.sizes(), input.options(), channels_last);
    detail::Finish({}, arguments).apply(input, y);
    return y;
  }
  const auto residual =
      arguments.residual.defined() ? std::optional(arguments.residual) : std::nullopt;
  return FusedBatchNorm::apply(input, arguments.weight, arguments.bias, residual, &arguments);
}

bool can_fuse_batch_norm(const at::Tensor& input, const BatchNormArguments& arguments) {
  const auto is_per_channel = [&](const at::Tensor& tensor) {
    return tensor.defined() && tensor.device() == input.device() &&
           tensor.scalar_type() == at::kFloat && tensor.numel() == input.size(1) &&
           tensor.is_contiguous();
  };
  const at::Tensor& residual = arguments.residual;
  return input.dim() == 4 && input.is_contiguous(channels_last) && input.numel() > 0 &&
         (!residual.defined() ||
          (residual.device() == input.device() && residual.dtype() == input.dtype() &&
           residual.sizes() == input.sizes())) &&
         is_per_channel(arguments.weight) && is_per_channel(arguments.bias) &&
         is_per_channel(arguments.running_mean) && is_per_channel(arguments.running_var) &&
         (arguments.training || !at::GradMode::is_enabled());
}

at::Tensor batch_norm_reference(const at::Tensor& input, const BatchNormArguments& arguments) {
  at::Tensor y = arguments.training && arguments.sum_over_ranks
                     ? detail::batch_norm_over_ranks(input, arguments)
                     : batch_norm_on_one_rank(input, arguments);
  if (arguments.residual.defined()) y = y + arguments.residual;
  if (arguments.relu) y.relu_();
  return arguments.pooling ? pool2d_reference(y, *arguments.pooling) : y;
}

}  // namespace composer::kernels
