// Runs that are trained twice: in one process, and on several ranks.
#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <composer/data/tensor_dataset.h>
#include <composer/metrics/tasks.h>
#include <composer/nn/layers.h>
#include <composer/optim/sgd.h>
#include <composer/trainer/trainer.h>

#include <tests/support/training.h>

namespace composer::test {

using Group = std::shared_ptr<ProcessGroup>;

/// Has all that makes ranks differ or shards awkward, and yet treats each sample on its own.
struct AwkwardNet : nn::Layer {
  static std::shared_ptr<nn::Linear> linear(int64_t in, int64_t out) {
    return std::make_shared<nn::Linear>(nn::LinearOptions{in, out});
  }

  /// In no slot.
  at::Tensor offset = register_parameter("offset", at::randn({3, 4, 4}));
  nn::Slot& conv = add_slot("conv", std::make_shared<nn::Conv2d>(nn::Conv2dOptions{3, 5}));
  /// Its output is a view, which is then changed in place.
  nn::Slot& mix = add_slot("mix", torch::nn::Linear(4, 4));
  nn::Slot& body = add_slot("body", std::make_shared<nn::Sequential>());
  nn::Slot& rare = add_slot("rare", linear(7, 7));
  nn::Slot& frozen = add_slot("frozen", linear(7, 7));
  nn::Slot& unused = add_slot("unused", linear(7, 7));
  nn::Slot& tied = add_slot("tied", rare.occupant());
  nn::Slot& twice = add_slot("twice", linear(7, 7));
  /// Fewer rows than some runs have ranks.
  nn::Slot& head = add_slot("head", linear(7, 2));

  AwkwardNet() {
    auto& layers = *body.module()->as<nn::Sequential>();
    layers.push_back(linear(20, 9));
    layers.push_back(torch::nn::Tanh());
    layers.push_back(linear(9, 7));
    for (const at::Tensor& parameter : frozen.module()->parameters())
      parameter.requires_grad_(false);
    body.mark_segment();
    twice.mark_segment();
  }

  at::Tensor forward(const at::Tensor& input) override {
    at::Tensor x = body(mix(conv(input + offset).contiguous().flatten(2)).tanh_().flatten(1));
    // Only for some samples, and so on some ranks, in some batches.
    const at::Tensor chosen = (input.flatten(1).select(1, 0) > 1).unsqueeze(1);
    if (chosen.any().item<bool>()) x = at::where(chosen, tied(rare(x).tanh()), x);
    return head(twice(frozen(twice(x)).tanh()));
  }
};

/// 19 samples in batches of 9, so that the last batch of an epoch has one. Some have no label.
inline TrainerOptions awkward_run() {
  torch::manual_seed(0);
  const at::Tensor inputs = at::randn({19, 3, 4, 4});
  const at::Tensor labels = at::randint(2, {19}, at::kLong);
  labels.narrow(0, 3, 5).fill_(-100);
  return {.model = std::make_shared<Classifier>(std::make_shared<AwkwardNet>()),
          .train_data = TensorDataset::make(inputs, labels),
          .val_data = TensorDataset::make(inputs.narrow(0, 8, 11), labels.narrow(0, 8, 11)),
          .optimizer = SGD::with({.lr = 0.1, .momentum = 0.9, .weight_decay = 0.01}),
          .device = at::kCPU,
          .hparams = {.max_duration = 2_ep,
                      .train_batch_size = 9,
                      .compute_training_metrics = true,
                      .run_name = "run",
                      .seed = 1}};
}

struct Trained {
  at::Tensor weights;
  at::Tensor scores;
  /// Empty on other ranks than 0.
  std::vector<double> losses;
  std::vector<double> accuracies;
  int64_t samples = 0;
};

inline at::Tensor whole_weights(const State& state) {
  std::vector<at::Tensor> parts;
  for (const auto& [name, tensor] : state.shards.whole(state.model->tensors())) {
    parts.push_back(tensor.flatten().to(at::kDouble));
  }
  return at::cat(parts);
}

inline Trained train(TrainerOptions options) {
  const auto recorder = std::make_shared<Recorder>();
  options.loggers = {recorder};
  Trainer trainer(std::move(options));
  trainer.fit();
  const State& state = trainer.state();
  std::vector<double> scores{state.loss.read()};
  for (const auto& [label, by_name] : state.eval_scores) {
    for (const auto& [name, score] : by_name) scores.push_back(score);
  }
  return {whole_weights(state), at::tensor(scores, at::kDouble),
          recorder->values("loss/train/total"), recorder->values("metrics/train/Accuracy"),
          state.timestamp.sample};
}

inline TrainerOptions sharded(TrainerOptions options, Group group, int stage,
                              std::optional<int> degree = std::nullopt) {
  options.process_group = std::move(group);
  options.hparams.sharding = {.stage = stage, .degree = degree};
  return options;
}

/// The largest difference. NaN agrees with NaN only.
inline double distance(const at::Tensor& a, const at::Tensor& b) {
  return (a.nan_to_num(1e9) - b.nan_to_num(1e9)).abs().max().item<double>();
}

inline bool is_same_on_all_ranks(const at::Tensor& tensor, ProcessGroup& group) {
  const at::Tensor first = tensor.clone();
  group.broadcast(first, 0).wait();
  return first.equal(tensor);
}

}  // namespace composer::test
