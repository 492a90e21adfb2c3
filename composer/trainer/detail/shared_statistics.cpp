#include <composer/trainer/detail/shared_statistics.h>

#include <set>
#include <string>

#include <ATen/ATen.h>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

std::vector<nn::BatchNorm*> synchronized_layers(torch::nn::Module& network, bool all) {
  std::vector<nn::BatchNorm*> layers;
  std::set<torch::nn::Module*> seen;
  network.apply([&](const std::string& path, torch::nn::Module& module) {
    if (!seen.insert(&module).second) return;
    if (auto* norm = dynamic_cast<nn::BatchNorm*>(&module)) {
      if (all || norm->options.synchronized) layers.push_back(norm);
    } else if (all && module.named_buffers(/*recurse=*/false).contains("running_mean")) {
      throw ConfigError(
          "sync_batchnorm: the layer '{}' is no composer::nn::BatchNorm, and so cannot share its "
          "statistics; replace it, or remove the key",
          path);
    }
  });
  return layers;
}

/// What the layer would have done with the sums of values and squares, and their count.
void update_running_statistics(nn::BatchNorm& norm, const at::Tensor& sums) {
  const at::NoGradGuard no_grad;
  const auto parts = sums.split(norm.options.num_features);
  const at::Tensor& count = parts[2];
  const at::Tensor& mean = parts[0].div_(count);
  const at::Tensor& variance = parts[1].div_(count).addcmul_(mean, mean, -1).clamp_min_(0);
  variance.mul_(count / (count - 1));
  const double momentum = norm.options.momentum;
  norm.running_mean.mul_(1 - momentum).add_(mean, momentum);
  norm.running_var.mul_(1 - momentum).add_(variance, momentum);
  norm.num_batches_tracked.add_(1);
}

}  // namespace

SharedStatistics::SharedStatistics(const State& state, bool synchronize_all, Lockstep& lockstep,
                                   ProcessGroup& group)
    : lockstep_(lockstep), group_(group) {
  for (nn::BatchNorm* norm : synchronized_layers(state.model->network(), synchronize_all)) {
    const auto function = std::make_shared<const nn::BatchNorm::SumOverRanks>(
        [this, number = layers_.size()](const at::Tensor& sums, bool backward) {
          sum(number, sums, backward);
        });
    norm->sum_over_ranks = function;
    const int64_t size = (2 * norm->options.num_features) + 1;
    layers_.push_back(
        {norm, function, at::zeros({size}, at::dtype(at::kDouble).device(state.device))});
  }
  if (layers_.empty()) return;
  lockstep_.offer(Errand::sum_statistics, [this](int64_t subject) {
    const Layer& layer = layers_[subject / 2];
    group_.sum(layer.spare.zero_());
    // Rank 0's are the ones that count, even for a layer that only other ranks have called.
    if (subject % 2 == 0) update_running_statistics(*layer.norm, layer.spare);
  });
}

SharedStatistics::~SharedStatistics() { lockstep_.offer(Errand::sum_statistics, nullptr); }

void SharedStatistics::start_pass() {
  for (Layer& layer : layers_) layer.turns.clear();
}

void SharedStatistics::sum(size_t number, const at::Tensor& sums, bool backward) {
  Layer& layer = layers_[number];
  const auto add_up = [&] { group_.sum(sums); };
  const auto index = static_cast<int64_t>(number);
  if (!backward) {
    layer.turns.push_back(
        lockstep_.run(Errand::sum_statistics, 2 * index, Place::forward(index), add_up));
    return;
  }
  if (layer.turns.empty())
    throw Error("a synchronized BatchNorm allows one backward pass for each forward pass");
  // Retracing the forward pass brings together the very ranks that were together then.
  const Place place = Place::backward(layer.turns.back());
  layer.turns.pop_back();
  lockstep_.run(Errand::sum_statistics, (2 * index) + 1, place, add_up);
}

}  // namespace composer::detail
