#include <composer/trainer/detail/shared_statistics.h>

#include <limits>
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
      norm->options.synchronized |= all;
      if (norm->options.synchronized) layers.push_back(norm);
    } else if (all && module.named_buffers(/*recurse=*/false).contains("running_mean")) {
      throw ConfigError(
          "sync_batchnorm: the layer '{}' is no composer::nn::BatchNorm, and so cannot share its "
          "statistics; replace it, or remove the key",
          path);
    }
  });
  return layers;
}

}  // namespace

SharedStatistics::SharedStatistics(const State& state, bool synchronize_all, Lockstep& lockstep,
                                   ProcessGroup& group)
    : lockstep_(lockstep) {
  for (nn::BatchNorm* norm : synchronized_layers(state.model->network(), synchronize_all)) {
    const auto function = std::make_shared<const nn::BatchNorm::SumOverRanks>(
        [this, number = layers_.size()](const at::Tensor& sums, bool backward) {
          sum(number, sums, backward);
        });
    norm->sum_over_ranks = function;
    const int64_t size = (2 * norm->options.num_features) + 1;
    layers_.push_back({function, at::zeros({size}, at::dtype(at::kDouble).device(state.device))});
  }
  if (layers_.empty()) return;
  lockstep_.handle(Errand::sum_statistics, [this, &group](int64_t number, bool asked) {
    group.sum(asked ? own_ : layers_[number].spare.zero_());
  });
}

SharedStatistics::~SharedStatistics() { lockstep_.handle(Errand::sum_statistics, nullptr); }

void SharedStatistics::start_pass() {
  for (Layer& layer : layers_) layer.turns.clear();
}

void SharedStatistics::sum(size_t number, const at::Tensor& sums, bool backward) {
  Layer& layer = layers_[number];
  const auto subject = static_cast<int64_t>(number);
  int64_t order = subject;
  if (backward) {
    // Retracing the forward pass brings together the very ranks that were together then.
    order = std::numeric_limits<int64_t>::max() - (layer.turns.empty() ? 0 : layer.turns.back());
    if (!layer.turns.empty()) layer.turns.pop_back();
  }
  own_ = sums;
  const int64_t turn = lockstep_.run(Errand::sum_statistics, subject, order);
  if (!backward) layer.turns.push_back(turn);
}

}  // namespace composer::detail
