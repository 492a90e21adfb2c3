// A small run that meets the awkward cases of sharding.
#pragma once

#include <memory>
#include <utility>

#include <composer/algorithms/ema.h>
#include <composer/nn/layers.h>
#include <composer/optim/adam.h>

#include <tests/support/training.h>

namespace composer::test {

using Group = std::shared_ptr<ProcessGroup>;

/// It has a weight of fewer rows than ranks, a tied one, one outside any slot, and a matrix that is
/// a buffer.
struct AwkwardNetwork : nn::Layer {
  explicit AwkwardNetwork(double rate) : dropout(add_slot("dropout", torch::nn::Dropout(rate))) {}

  at::Tensor forward(const at::Tensor& input) override {
    const at::Tensor hidden = dropout(wide(input.flatten(1).mm(mix)).tanh());
    return head(narrow(twin(square(hidden).tanh()).tanh())).mm(turn);
  }

  std::shared_ptr<nn::Linear> tied = std::make_shared<nn::Linear>(nn::LinearOptions{7, 7});
  at::Tensor mix = register_parameter("mix", at::eye(3));
  at::Tensor turn = register_buffer("turn", at::eye(3).roll(1, 0));
  nn::Slot& wide = add_slot("wide", torch::nn::Linear(3, 7));
  nn::Slot& square = add_slot("square", tied);
  nn::Slot& twin = add_slot("twin", tied);
  nn::Slot& narrow = add_slot("narrow", torch::nn::Linear(7, 2));
  nn::Slot& head = add_slot("head", torch::nn::Linear(2, 3));
  nn::Slot& dropout;
};

/// Seven batches of 5, which no group divides evenly. The fifth ends an epoch, and has 2 samples.
inline TrainerOptions ranked_run(Group group, const ShardingHparams& sharding, double dropout = 0) {
  TrainerOptions options = toy_run(7_ba, 22);
  torch::manual_seed(0);
  options.model = std::make_shared<Classifier>(std::make_shared<AwkwardNetwork>(dropout));
  options.val_data = toy_data(7);
  options.optimizer = AdamW::with({.lr = 0.01});
  options.algorithms = {EMA::make({.half_life = 1_ba})};
  options.process_group = std::move(group);
  options.hparams.train_batch_size = 5;
  options.hparams.run_name = "run";
  if (options.process_group) options.hparams.sharding = sharding;
  return options;
}

}  // namespace composer::test
