#include <composer/algorithms/ghost_batchnorm.h>

#include <memory>
#include <vector>

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>
#include <torch/nn.h>

#include <composer/algorithms/detail/surgery.h>
#include <composer/base/detail/divide_up.h>
#include <composer/base/error.h>
#include <composer/core/state.h>
#include <composer/nn/layers.h>

namespace composer {
namespace {

using detail::is_a;

/// Null unless the module is one of LibTorch's BatchNorms.
torch::nn::BatchNormOptions* torch_options(torch::nn::Module& module) {
  if (auto* norm = module.as<torch::nn::BatchNorm1d>()) return &norm->options;
  if (auto* norm = module.as<torch::nn::BatchNorm2d>()) return &norm->options;
  if (auto* norm = module.as<torch::nn::BatchNorm3d>()) return &norm->options;
  return nullptr;
}

/// Null for a cumulative average, which has none.
double* momentum_of(torch::nn::Module& norm) {
  if (auto* ours = norm.as<nn::BatchNorm>()) return &ours->options.momentum;
  auto* const options = torch_options(norm);
  return options != nullptr && options->momentum() ? &*options->momentum() : nullptr;
}

/// As Tensor::chunk cuts, except that one last value per channel, which has no variance, stays with
/// the part before it.
std::vector<int64_t> part_sizes(const at::Tensor& batch, int64_t ghost_batch_size) {
  const int64_t samples = batch.size(0);
  const int64_t size = detail::divide_up(samples, detail::divide_up(samples, ghost_batch_size));
  std::vector<int64_t> sizes(samples / size, size);
  const int64_t rest = samples % size;
  if (rest * batch.numel() == samples * batch.size(1)) {
    sizes.back() += rest;
  } else if (rest > 0) {
    sizes.push_back(rest);
  }
  return sizes;
}

/// Only a run of several ranks synchronizes a layer, and it does so after surgery.
void refuse_synchronized(const torch::nn::Module& norm) {
  const auto* const ours = norm.as<nn::BatchNorm>();
  if (ours == nullptr || !ours->is_training() || ours->sum_over_ranks.expired()) return;
  throw ConfigError(
      "ghost_batchnorm normalises a few samples at a time, and a synchronized BatchNorm those of "
      "all ranks; remove the algorithm, or set sync_batchnorm and the model's sync_bn to false");
}

class GhostNorm : public nn::Layer {
 public:
  GhostNorm(const nn::AnyLayer& norm, int64_t ghost_batch_size)
      : norm_(add_slot("batchnorm", norm)), ghost_batch_size_(ghost_batch_size) {}

  at::Tensor forward(const at::Tensor& input) override {
    refuse_synchronized(*norm_.module());
    if (!norm_.module()->is_training() || input.size(0) <= ghost_batch_size_) return norm_(input);
    std::vector<at::Tensor> parts = input.split_with_sizes(part_sizes(input, ghost_batch_size_));

    // Together, the parts move the running statistics about as far as one batch would.
    double no_momentum = 0;
    double* const found = momentum_of(*norm_.module());
    double& momentum = found != nullptr ? *found : no_momentum;
    const auto restore = c10::make_scope_exit([&momentum, whole = momentum] { momentum = whole; });
    momentum /= static_cast<double>(parts.size());

    for (at::Tensor& part : parts) part = norm_(part);
    return at::cat(parts);
  }

 private:
  const nn::Slot& norm_;
  int64_t ghost_batch_size_;
};

}  // namespace

void GhostBatchNormHparams::describe(Schema& s) {
  s.field("ghost_batch_size", ghost_batch_size, "The most samples that are normalised together")
      .at_least(1);
}

int64_t apply_ghost_batchnorm(torch::nn::Module& network, const GhostBatchNormHparams& hparams) {
  validated(hparams, GhostBatchNorm::info.name);
  const auto rule = [&](const nn::AnyLayer& layer) -> std::optional<nn::AnyLayer> {
    torch::nn::Module& module = *layer.module();
    if (!is_a<nn::BatchNorm>(module) && torch_options(module) == nullptr) return std::nullopt;
    return std::make_shared<GhostNorm>(layer, hparams.ghost_batch_size);
  };
  return detail::replace_layers(GhostBatchNorm::info.name, network, rule, is_a<GhostNorm>);
}

void GhostBatchNorm::apply(Event /*event*/, State& state) {
  apply_ghost_batchnorm(state.model->network(), hparams());
  const int64_t count = std::ssize(detail::find_modules(state.model->network(), is_a<GhostNorm>));
  detail::log_layer_count(state, "GhostBatchNorm/num_new_modules", count);
  if (count == 0) detail::note_no_effect(state, name(), "no slot holds a BatchNorm");
}

}  // namespace composer
