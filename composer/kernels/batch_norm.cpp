#include <composer/kernels/batch_norm.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <torch/autograd.h>

#include <composer/base/error.h>
#include <composer/kernels/detail/batch_norm_gpu.h>
#include <composer/kernels/detail/batch_norm_ranks.h>
#include <composer/kernels/detail/batch_norm_rows.h>
#include <composer/kernels/detail/capsule.h>

namespace composer::kernels {
namespace {

using detail::Rows;
using detail::SumOverRanks;
using detail::Sums;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr auto channels_last = at::MemoryFormat::ChannelsLast;
// Below this many values, waking a thread costs more than it saves.
constexpr int64_t least_values_per_thread = 16'384;

int64_t rows_of(const at::Tensor& x) { return x.numel() / x.size(1); }

const float* read(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.const_data_ptr<float>() : nullptr;
}
float* write(const at::Tensor& tensor) { return tensor.mutable_data_ptr<float>(); }

int64_t parts_of(const at::Tensor& x) {
  return std::clamp<int64_t>(x.numel() / least_values_per_thread, 1, at::get_num_threads());
}

/// Calls `work(rows, part)` for each thread's share of the rows.
template <class Work>
void for_each_part(const at::Tensor& x, const Work& work) {
  const int64_t parts = parts_of(x);
  const int64_t rows = rows_of(x);
  at::parallel_for(0, parts, 1, [&](int64_t first, int64_t last) {
    for (int64_t part = first; part < last; ++part) {
      work(Rows{rows * part / parts, rows * (part + 1) / parts, x.size(1)}, part);
    }
  });
}

/// Runs `add(rows, sums)` in parallel. Returns each channel's first sum, each one's second, and
/// the number of rows.
template <class Add>
std::vector<double> sum_channels(const at::Tensor& x, const Add& add) {
  const int64_t channels = x.size(1);
  // Far enough apart that neither a cache line nor a prefetcher spans two threads' sums.
  const int64_t stride = (2 * channels) + 512;
  std::vector<double> sums(parts_of(x) * stride);
  for_each_part(x, [&](Rows rows, int64_t part) {
    add(rows, Sums{&sums[part * stride], &sums[(part * stride) + channels]});
  });
  for (int64_t part = 1; part < parts_of(x); ++part) {
    for (int64_t i = 0; i < 2 * channels; ++i) sums[i] += sums[(part * stride) + i];
  }
  sums.resize(2 * channels);
  sums.push_back(static_cast<double>(rows_of(x)));
  return sums;
}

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
    row(1)[channel] = static_cast<float>(read(arguments.weight)[channel] * inverse_deviation);
    row(2)[channel] = read(arguments.bias)[channel];
    row(3)[channel] = static_cast<float>(inverse_deviation);
  }

  detail::Normalization normalization() const { return {row(0), row(1), row(2)}; }
  const float* inverse_deviation() const { return row(3); }
  const at::Tensor& table() const { return table_; }

 private:
  float* row(int64_t index) const { return write(table_) + (index * table_.size(1)); }

  at::Tensor table_;
};

Coefficients from_running_statistics(const BatchNormArguments& arguments) {
  const int64_t channels = arguments.weight.numel();
  Coefficients coefficients(channels);
  for (int64_t c = 0; c < channels; ++c) {
    coefficients.set(c, read(arguments.running_mean)[c], read(arguments.running_var)[c], arguments);
  }
  return coefficients;
}

/// Also moves the running statistics towards the batch's.
Coefficients from_moments(const std::vector<double>& sums, const BatchNormArguments& arguments) {
  const int64_t channels = arguments.weight.numel();
  const double count = sums.back();
  detail::require_variance(count);
  Coefficients coefficients(channels);
  float* const running_mean = write(arguments.running_mean);
  float* const running_var = write(arguments.running_var);
  for (int64_t c = 0; c < channels; ++c) {
    const double mean = sums[c] / count;
    const double variance = std::max((sums[channels + c] / count) - (mean * mean), 0.0);
    coefficients.set(c, mean, variance, arguments);
    running_mean[c] += arguments.momentum * (mean - running_mean[c]);
    running_var[c] += arguments.momentum * ((variance * count / (count - 1)) - running_var[c]);
  }
  return coefficients;
}

at::Tensor normalize(const at::Tensor& x, const Coefficients& coefficients,
                     const BatchNormArguments& arguments) {
  const at::Tensor residual =
      arguments.residual.defined() ? arguments.residual.contiguous(channels_last) : at::Tensor();
  at::Tensor y = at::empty(x.sizes(), x.options(), channels_last);
  const auto norm = coefficients.normalization();
  float* const output = write(y);
  for_each_part(x, [&](Rows rows, int64_t /*part*/) {
    detail::normalize(rows, read(x), norm, read(residual), arguments.relu, output);
  });
  return y;
}

struct FusedBatchNorm : torch::autograd::Function<FusedBatchNorm> {
  // The tensors of `arguments` are repeated as parameters, where autograd can see them.
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x,
                            const at::Tensor& /*weight*/, const at::Tensor& /*bias*/,
                            const std::optional<at::Tensor>& residual,
                            const BatchNormArguments* arguments) {
    auto sums =
        sum_channels(x, [&](Rows rows, Sums part) { detail::sum_moments(rows, read(x), part); });
    if (arguments->sum_over_ranks) {
      add_other_ranks(sums, arguments->sum_over_ranks, /*backward=*/false);
      context->saved_data["ranks"] = detail::to_capsule(arguments->sum_over_ranks);
    }
    const Coefficients coefficients = from_moments(sums, *arguments);
    at::Tensor y = normalize(x, coefficients, *arguments);
    context->save_for_backward(
        {x, coefficients.table(), residual && arguments->relu ? y : at::Tensor()});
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

    const at::Tensor dy = gradients[0].contiguous(channels_last);
    const at::Tensor cut = y.defined() ? at::empty_like(y) : dy;
    const bool recompute_relu = context->saved_data["relu"].toBool() && !y.defined();
    const detail::Upstream upstream{read(dy), read(y), y.defined() ? write(cut) : nullptr,
                                    recompute_relu};
    auto sums = sum_channels(x, [&](Rows rows, Sums part) {
      detail::sum_gradients(rows, read(x), norm, upstream, part);
    });

    const at::Tensor weight_gradient = at::empty({channels}, at::kFloat);
    const at::Tensor bias_gradient = at::empty({channels}, at::kFloat);
    for (int64_t c = 0; c < channels; ++c) {
      write(bias_gradient)[c] = sums[c];
      write(weight_gradient)[c] = sums[channels + c] * coefficients.inverse_deviation()[c];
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

    const at::Tensor dx = at::empty(x.sizes(), x.options(), channels_last);
    float* const output = write(dx);
    for_each_part(x, [&](Rows rows, int64_t /*part*/) {
      detail::input_gradient(rows, read(x), norm,
                             {.gradient = read(cut), .recompute_relu = recompute_relu},
                             {gradient_mean.data(), slope.data()}, output);
    });
    const bool has_residual = context->saved_data["residual"].toBool();
    return {dx, weight_gradient, bias_gradient, has_residual ? cut : at::Tensor(), at::Tensor()};
  }
};

/// What the kernels of both kinds of device need.
bool can_fuse(const at::Tensor& x, const BatchNormArguments& arguments) {
  const auto is_per_channel = [&](const at::Tensor& tensor) {
    return tensor.defined() && tensor.device() == x.device() &&
           tensor.scalar_type() == at::kFloat && tensor.numel() == x.size(1) &&
           tensor.is_contiguous();
  };
  const at::Tensor& residual = arguments.residual;
  return x.dim() == 4 && x.is_contiguous(channels_last) && x.numel() > 0 &&
         (!residual.defined() ||
          (residual.device() == x.device() && residual.dtype() == x.dtype() &&
           residual.sizes() == x.sizes())) &&
         is_per_channel(arguments.weight) && is_per_channel(arguments.bias) &&
         is_per_channel(arguments.running_mean) && is_per_channel(arguments.running_var) &&
         (arguments.training || !at::GradMode::is_enabled());
}

at::Tensor batch_norm_on_one_rank(const at::Tensor& x, const BatchNormArguments& arguments) {
  if (arguments.training && x.dim() >= 2 && x.numel() > 0) {
    detail::require_variance(static_cast<double>(rows_of(x)));
  }
  // ATen's CPU kernel is accurate only on contiguous input.
  const bool relayout = arguments.training && x.is_cpu() && x.scalar_type() == at::kFloat;
  return at::batch_norm(relayout ? x.contiguous() : x, arguments.weight, arguments.bias,
                        arguments.running_mean, arguments.running_var, arguments.training,
                        arguments.momentum, arguments.eps, /*cudnn_enabled=*/true);
}

}  // namespace

at::Tensor batch_norm(const at::Tensor& input, const BatchNormArguments& arguments) {
  if (!can_fuse(input, arguments)) return batch_norm_reference(input, arguments);
  if (detail::has_gpu_batch_norm(input, arguments)) return detail::gpu_batch_norm(input, arguments);
  if (!input.is_cpu() || input.scalar_type() != at::kFloat) {
    return batch_norm_reference(input, arguments);
  }
  if (!arguments.training) return normalize(input, from_running_statistics(arguments), arguments);
  const auto residual =
      arguments.residual.defined() ? std::optional(arguments.residual) : std::nullopt;
  return FusedBatchNorm::apply(input, arguments.weight, arguments.bias, residual, &arguments);
}

at::Tensor batch_norm_reference(const at::Tensor& input, const BatchNormArguments& arguments) {
  at::Tensor y = arguments.training && arguments.sum_over_ranks
                     ? detail::batch_norm_over_ranks(input, arguments)
                     : batch_norm_on_one_rank(input, arguments);
  if (arguments.residual.defined()) y = y + arguments.residual;
  return arguments.relu ? y.relu_() : y;
}

}  // namespace composer::kernels
