// A small recommender whose every gradient PyTorch's own operators can check.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <composer/data/tensor_dataset.h>
#include <composer/embedding/collection.h>
#include <composer/optim/sgd.h>
#include <composer/trainer/trainer.h>

namespace composer::test {

/// Fits `labels` by a weighted sum of the pooled rows.
class BagModel : public Model {
 public:
  explicit BagModel(EmbeddingsHparams hparams)
      : Model(std::make_shared<torch::nn::Module>()),
        tables(network().register_module(
            "embeddings", std::make_shared<EmbeddingBagCollection>(std::move(hparams)))) {
    int64_t width = 0;
    for (const TableHparams& table : tables->hparams().tables) width += table.embedding_dim;
    head = network().register_parameter("head", at::linspace(-1, 2, width));
  }

  Outputs forward(const Batch& batch) override {
    return {{"predictions", tables->forward(batch.keyed_jagged("sparse")).values().mv(head)}};
  }
  NamedTensors loss(const Outputs& outputs, const Batch& batch) override {
    return {{"total", at::mse_loss(outputs["predictions"].to(at::kFloat), batch["labels"])}};
  }

  std::shared_ptr<EmbeddingBagCollection> tables;
  at::Tensor head;
};

/// `user` is 37 × 6 and summed, and `item` 101 × 20 and averaged.
inline EmbeddingsHparams two_tables(const TableOptimizer& optimizer) {
  return {
      .tables = {{.name = "user", .num_embeddings = 37, .embedding_dim = 6, .optimizer = optimizer},
                 {.name = "item",
                  .num_embeddings = 101,
                  .embedding_dim = 20,
                  .optimizer = optimizer,
                  .pooling = Pooling::mean}}};
}

/// Bags of up to four ids, some of them empty. The same at each call.
inline Batch bag_samples(const EmbeddingsHparams& hparams, int64_t samples) {
  const at::Generator random = at::detail::createCPUGenerator(7);
  Features<JaggedTensor> features;
  for (const TableHparams& table : hparams.tables) {
    const at::Tensor lengths = at::randint(5, {samples}, random, at::kLong);
    const at::Tensor ids =
        at::randint(table.num_embeddings, {lengths.sum().item<int64_t>()}, random, at::kLong);
    features.emplace_back(table.name, JaggedTensor(ids, lengths));
  }
  return {{"sparse", KeyedJaggedTensor::from_jt_dict(features)},
          {"labels", at::randn({samples}, random)}};
}

/// Three batches of 16, in order.
inline TrainerOptions bag_run(const std::shared_ptr<BagModel>& model) {
  return {.model = model,
          .train_data = std::make_shared<TensorDataset>(bag_samples(model->tables->hparams(), 48),
                                                        Sampling{.shuffle = false}),
          .optimizer = SGD::with({.lr = 0.1}),
          .device = at::kCPU,
          .hparams = {.max_duration = 1_ep, .train_batch_size = 16, .seed = 1}};
}

}  // namespace composer::test
