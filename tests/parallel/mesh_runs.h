// Small runs whose layers a mesh can split.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <composer/metrics/tasks.h>
#include <composer/nn/layers.h>
#include <composer/nn/splittable.h>
#include <composer/nn/transformer.h>
#include <composer/optim/sgd.h>
#include <composer/sequence/detail/token_scores.h>
#include <composer/sequence/language_model.h>
#include <composer/sequence/token_batch.h>
#include <composer/trainer/trainer.h>

#include <tests/parallel/runs.h>

namespace composer::test {

inline constexpr int64_t mesh_vocabulary = 11;

/// Pairs of sequences of unequal lengths. The last batch of 4 has one.
class PaddedPairs : public Dataset {
 public:
  PaddedPairs() : Dataset({.shuffle = true, .drop_last = false}) {}
  std::optional<int64_t> size() const override { return 9; }

 private:
  Batch load(std::span<const int64_t> indices, RandomKey /*key*/) const override {
    const at::Tensor rows = at::tensor(std::vector(indices.begin(), indices.end())).unsqueeze(1);
    const at::Tensor places = at::arange(6);
    const at::Tensor ids = (rows * 3 + places.square()) % mesh_vocabulary;
    return {{"tgt.ids", ids},
            {"tgt.labels", (ids * 2 + 1) % mesh_vocabulary},
            {"tgt.paddings", (places > rows % 6).to(at::kFloat)},
            {"src.ids", ids.flip(1)},
            {"src.paddings", (places > 1 + rows % 4).to(at::kFloat)}};
  }
};

/// Its tally is not merely a mean, so that a sample that counts twice shows.
struct SummedLoss : Metric {
  std::string name() const override { return "SummedLoss"; }
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override {
    return detail::score_tokens(outputs, next_token_targets(batch)).sum;
  }
  at::Tensor compute(const at::Tensor& tally) const override { return tally / 100; }
};

/// No number of ranks divides its feed-forward layers evenly.
inline nn::TransformerOptions small_transformer() {
  return {.vocab_size = mesh_vocabulary,
          .width = 8,
          .layers = 2,
          .heads = 4,
          .hidden_width = 11,
          .positions = 6,
          .deviation = 0.3};
}

template <class Task = LanguageModel>
TrainerOptions text_run(nn::TransformerOptions options = small_transformer()) {
  torch::manual_seed(0);
  const auto network = std::make_shared<torch::nn::Module>();
  LanguageModel::Parts parts{.network = network};
  parts.decoder = network->register_module("decoder", std::make_shared<nn::Transformer>(options));
  if (std::exchange(options.cross_attention, false)) {
    options.causal = false;
    parts.encoder = network->register_module("encoder", std::make_shared<nn::Transformer>(options));
  }
  // Biases of zero would hide one that is added twice.
  for (const at::Tensor& parameter : network->parameters()) {
    if (parameter.dim() == 1) parameter.detach().add_(at::randn_like(parameter), 0.1);
  }
  const auto data = std::make_shared<PaddedPairs>();
  return {.model = std::make_shared<Task>(std::move(parts)),
          .train_data = data,
          .evaluators = {{.data = data, .metrics = {std::make_shared<SummedLoss>()}}},
          .optimizer = SGD::with({.lr = 0.05, .momentum = 0.9, .weight_decay = 0.01}),
          .device = at::kCPU,
          .hparams = {.max_duration = 4_ba, .train_batch_size = 4, .run_name = "run", .seed = 1}};
}

inline TrainerOptions translation_run() {
  nn::TransformerOptions options = small_transformer();
  options.cross_attention = true;
  return text_run(options);
}

/// An application's own splittable layer, with two inlets that share an input.
struct GatedNet : nn::Layer, nn::Splittable {
  nn::Slot& stem = add_slot("stem", AwkwardNet::linear(3, 5));
  nn::Slot& norm = add_slot("norm", std::make_shared<nn::BatchNorm>(nn::BatchNormOptions{5}));
  nn::Slot& gate = add_slot("gate", AwkwardNet::linear(5, 32));
  nn::Slot& up = add_slot("up", std::make_shared<nn::Linear>(nn::LinearOptions{5, 32, false}));
  nn::Slot& drop = add_slot("drop", torch::nn::Dropout(0));
  nn::Slot& down = add_slot("down", AwkwardNet::linear(32, 3));

  at::Tensor forward(const at::Tensor& input) override {
    const at::Tensor x = norm(stem(input));
    return down(drop(gate(x).sigmoid() * up(x)));
  }
  std::vector<nn::Split> splits() override { return {{{{&gate}, {&up}}, &down}}; }
};

inline TrainerOptions gated_run() {
  TrainerOptions options = toy_run(4_ba);
  torch::manual_seed(0);
  options.model = std::make_shared<Classifier>(std::make_shared<GatedNet>());
  options.hparams.run_name = "run";
  options.hparams.train_batch_size = 6;
  options.hparams.sync_batchnorm = true;
  return options;
}

inline constexpr const char* split_batch = R"({"map_1d": null, "map_2d": ["data", "none"]})";

/// `mapping` may be null.
inline TrainerOptions on_mesh(TrainerOptions options, Group group, int model,
                              const char* mapping = split_batch) {
  options.hparams.parallelism = {.mesh = {.data = group->size() / model, .model = model}};
  if (mapping != nullptr) options.hparams.parallelism->inputs_split_mapping = FreeMap{mapping};
  options.process_group = std::move(group);
  return options;
}

}  // namespace composer::test
