#include <composer/models/dlrm.h>

#include <span>
#include <string>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/embedding/collection.h>
#include <composer/models/detail/device_constant.h>
#include <composer/models/detail/parts.h>
#include <composer/models/detail/ranker.h>
#include <composer/models/detail/recommender.h>

namespace composer {
namespace {

std::shared_ptr<nn::Sequential> holding(std::string name, nn::AnyLayer child) {
  auto holder = std::make_shared<nn::Sequential>();
  holder->add_slot(std::move(name), std::move(child));
  return holder;
}

/// TorchRec's MLP, in which a ReLU follows every layer.
std::shared_ptr<nn::Sequential> relu_layers(int64_t inputs, std::span<const int64_t> sizes) {
  const auto layers = std::make_shared<nn::Sequential>();
  for (const int64_t size : sizes) {
    const auto perceptron = holding("_linear", detail::linear(std::exchange(inputs, size), size));
    perceptron->add_slot("_activation_fn", std::make_shared<nn::ReLU>());
    layers->push_back(perceptron).mark_segment();
  }
  return holding("_mlp", layers);
}

/// From the pooled rows [B, tables * width], and the dense features beside them, to logits.
class DlrmNetwork : public nn::Layer {
 public:
  /// `hparams` leave no size open.
  explicit DlrmNetwork(const DLRMHparams& hparams)
      : tables(register_module("sparse_arch", std::make_shared<torch::nn::Module>())
                   ->register_module("embedding_bag_collection",
                                     std::make_shared<EmbeddingBagCollection>(hparams.embeddings))),
        width_(hparams.embeddings.tables.front().embedding_dim) {
    int64_t vectors = std::ssize(hparams.embeddings.tables);
    int64_t over_inputs = 0;
    if (*hparams.dense_in_features > 0) {
      const auto layers = relu_layers(*hparams.dense_in_features, hparams.dense_arch_layer_sizes);
      dense_arch_ = &add_slot("dense_arch", holding("model", layers));
      ++vectors;
      over_inputs = width_;
    }
    pairs_ = detail::DeviceConstant(
        at::ones({vectors, vectors}, at::kBool).triu(1).flatten().nonzero().flatten());
    over_inputs += vectors * (vectors - 1) / 2;

    const std::span<const int64_t> sizes(hparams.over_arch_layer_sizes);
    const auto hidden = sizes.first(sizes.size() - 1);
    const auto over = holding("0", relu_layers(over_inputs, hidden));
    over->push_back(detail::linear(hidden.empty() ? over_inputs : hidden.back(), sizes.back()));
    over_arch_ = &add_slot("over_arch", holding("model", over));
  }

  at::Tensor forward(const at::Tensor& pooled) override { return (*over_arch_)(products(pooled)); }

  at::Tensor forward_with(const at::Tensor& pooled, const nn::SideInputs& side) override {
    if (dense_arch_ == nullptr) return forward(pooled);
    const at::Tensor dense = (*dense_arch_)(side.activations.at(0));
    return (*over_arch_)(at::cat({dense, products(at::cat({dense, pooled}, 1))}, 1));
  }

  const std::shared_ptr<EmbeddingBagCollection> tables;

 private:
  /// The dot product of each pair among the vectors that lie side by side in each row.
  at::Tensor products(const at::Tensor& rows) const {
    const at::Tensor vectors = rows.unflatten(1, {-1, width_});
    const at::Tensor places = pairs_.beside(rows).expand({rows.size(0), -1});
    return vectors.bmm(vectors.mT()).flatten(1).gather(1, places);
  }

  int64_t width_;
  /// The places of the strict upper triangle in a flattened square.
  detail::DeviceConstant pairs_;
  nn::Slot* dense_arch_ = nullptr;
  nn::Slot* over_arch_ = nullptr;
};

class ClickModel final : public detail::Ranker {
 public:
  ClickModel(const std::shared_ptr<DlrmNetwork>& network, const FeatureLayout& layout)
      : Ranker(network, layout, std::vector(layout.tasks.size(), 1.0)), network_(*network) {}

  Outputs forward(const Batch& batch) override {
    const at::Tensor pooled = network_.tables->forward(batch.keyed_jagged("sparse")).values();
    const at::Tensor numbers = at::cat({dense(batch), binary(batch)}, 1);
    const at::Tensor logits = network_.forward_with(pooled, {{numbers}}).to(at::kFloat);
    return {{"logits", logits}, {"probabilities", logits.detach().sigmoid()}};
  }

 private:
  DlrmNetwork& network_;
};

void settle_dense_arch(DLRMHparams& hparams) {
  std::vector<int64_t>& sizes = hparams.dense_arch_layer_sizes;
  if (*hparams.dense_in_features > 0) {
    if (sizes.empty()) sizes = {512, 256, hparams.embeddings.tables.front().embedding_dim};
  } else if (!sizes.empty()) {
    throw ConfigError(
        "dlrm has dense_arch_layer_sizes, but the dataset has no dense features; remove that key, "
        "or give the dataset some");
  } else if (hparams.embeddings.tables.size() == 1) {
    throw ConfigError("dlrm compares features, and has only one; add a table, or dense features");
  }
}

/// Data without labels names no tasks, so the last layer says how many there are.
void settle_tasks(std::vector<int64_t>& sizes, std::vector<std::string>& tasks) {
  if (sizes.empty()) sizes = {1024, 1024, 512, 256, tasks.empty() ? 1 : std::ssize(tasks)};
  if (tasks.empty()) {
    for (int64_t i = 0; i < sizes.back(); ++i) tasks.push_back(fmt::format("label_{}", i));
  }
  if (sizes.back() == std::ssize(tasks)) return;
  throw ConfigError("dlrm's over_arch_layer_sizes ends in {}, but the labels are {}; end it in {}",
                    sizes.back(), tasks, tasks.size());
}

}  // namespace

void DLRMHparams::describe(Schema& s) {
  s.field("embeddings", embeddings,
          "Tables of one width. A name with * stands for each id feature that fits it")
      .required();
  s.field("dense_in_features", dense_in_features,
          "How many dense and binary features a sample has. Unset: as the dataset says")
      .at_least(0);
  s.field("dense_arch_layer_sizes", dense_arch_layer_sizes,
          "The layers from those to an embedding. Unset: 512, 256 and the tables' width")
      .at_least(1);
  s.field("over_arch_layer_sizes", over_arch_layer_sizes,
          "The layers from the dot products to the logits. Unset: 1024, 1024, 512, 256 and the "
          "number of labels")
      .at_least(1);
  detail::check_same_width(s, embeddings);
  if (embeddings.tables.empty() || dense_arch_layer_sizes.empty()) return;
  const int64_t width = embeddings.tables.front().embedding_dim;
  s.check(dense_arch_layer_sizes.back() == width, "dense_arch_layer_sizes",
          fmt::format("must end in the tables' embedding_dim, {}", width));
}

std::shared_ptr<Model> DLRM::build(const DLRMHparams& hparams, const DataShape& data) {
  FeatureLayout layout = detail::example_layout(info.name, data);
  DLRMHparams settled = hparams;
  settled.embeddings = detail::expand_tables(hparams.embeddings, layout);
  settled.dense_in_features = detail::feature_count("dense_in_features", hparams.dense_in_features,
                                                    layout.dense + layout.binary);
  settle_dense_arch(settled);
  settle_tasks(settled.over_arch_layer_sizes, layout.tasks);

  const auto network = std::make_shared<DlrmNetwork>(settled);
  layout.dense = *settled.dense_in_features - layout.binary;
  layout.ids = network->tables->id_features();
  return std::make_shared<ClickModel>(network, layout);
}

}  // namespace composer
