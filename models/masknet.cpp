#include <composer/models/masknet.h>

#include <algorithm>
#include <cmath>
#include <set>

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <composer/base/error.h>
#include <composer/embedding/collection.h>
#include <composer/models/detail/device_constant.h>
#include <composer/models/detail/ranker.h>
#include <composer/models/detail/recommender.h>
#include <composer/models/detail/tower_layers.h>
#include <composer/nn/layer_norm.h>
#include <composer/nn/layers.h>

namespace composer {
namespace {

void check_input_norm(const InputNormHparams& hparams, const FeatureLayout& layout) {
  // It turns one number into 0, and two into 1 and -1.
  const int64_t width = layout.dense + layout.binary;
  if (hparams.layer_norm && (width == 1 || width == 2)) {
    throw ConfigError(
        "a layer norm would erase the values of fewer than 3 dense and binary features, and there "
        "{}; set the model's input_norm.layer_norm to false",
        width == 1 ? "is 1" : "are 2");
  }
  const bool has_own_limit = hparams.clip_magnitude != InputNormHparams().clip_magnitude;
  if (layout.dense == 0 && (hparams.momentum || has_own_limit)) {
    throw ConfigError(
        "the model's input_norm.{} is for dense features, and the dataset has none; remove the key",
        hparams.momentum ? "momentum" : "clip_magnitude");
  }
}

/// Of the dense features, with the binary ones as a side activation if there are any.
class InputNorm : public nn::Layer {
 public:
  InputNorm(const InputNormHparams& hparams, const FeatureLayout& layout)
      : limit_(hparams.clip_magnitude) {
    check_input_norm(hparams, layout);
    const int64_t width = layout.dense + layout.binary;
    if (hparams.batch_norm && layout.dense > 0) {
      const nn::BatchNormOptions options{.num_features = layout.dense,
                                         .momentum = hparams.momentum.value_or(0.01)};
      batch_norm_ = &add_slot("batch_norm", std::make_shared<nn::BatchNorm>(options));
    }
    if (hparams.layer_norm && width > 0) {
      layer_norm_ = &add_slot(
          "layer_norm", std::make_shared<nn::LayerNorm>(at::IntArrayRef(width), /*epsilon=*/1e-5));
    }
  }

  at::Tensor forward(const at::Tensor& dense) override { return forward_with(dense, {}); }

  at::Tensor forward_with(const at::Tensor& dense, const nn::SideInputs& side) override {
    const at::Tensor finite = dense.nan_to_num(0, 0, 0);
    at::Tensor x = finite.abs().log1p().copysign(finite);
    if (batch_norm_ != nullptr) x = (*batch_norm_)(x);
    x = x.clamp(-limit_, limit_);
    if (!side.activations.empty()) x = at::cat({x, side.activations.front()}, 1);
    return layer_norm_ != nullptr ? (*layer_norm_)(x) : x;
  }

 private:
  double limit_;
  nn::Slot* batch_norm_ = nullptr;
  nn::Slot* layer_norm_ = nullptr;
};

/// A module's name may not have a dot.
std::string module_name(std::string task) {
  for (size_t dot = 0; (dot = task.find('.', dot)) != std::string::npos;)
    task.replace(dot, 1, "__");
  return task;
}

/// A column of logits for each task.
class Heads : public nn::Layer {
 public:
  Heads(const std::vector<RankingTask>& tasks, int64_t inputs) {
    const TowerHparams usual{
        MlpTower{.layer_sizes = {256, 128, 1}, .batch_norm = TowerBatchNorm{}}};
    for (const RankingTask& task : tasks) {
      add_slot(module_name(task.name),
               detail::build_tower(task.tower.is_set() ? task.tower : usual, inputs).layer);
    }
  }

  at::Tensor forward(const at::Tensor& input) override {
    std::vector<at::Tensor> columns;
    for (const nn::Slot& tower : slots()) columns.push_back(tower(input));
    return at::cat(columns, 1);
  }
};

/// From the normalised features and the pooled rows, side by side, to logits.
class MaskNetwork : public nn::Layer {
 public:
  MaskNetwork(const MaskNetHparams& hparams, const FeatureLayout& layout)
      : input_norm(add_slot("input_norm", std::make_shared<InputNorm>(hparams.input_norm, layout))),
        heads_see_input_(hparams.multi_task_type == MultiTaskType::share_partial) {
    int64_t width = layout.dense + layout.binary;
    if (hparams.embeddings) {
      tables =
          register_module("embeddings", std::make_shared<EmbeddingBagCollection>(
                                            detail::expand_tables(*hparams.embeddings, layout)));
      for (const auto& table : tables->hparams().tables) width += table.embedding_dim;
    }
    if (width == 0) {
      throw ConfigError(
          "masknet has no input; give it embeddings, or a dataset with dense or binary features");
    }
    if (hparams.backbone) {
      const auto [layer, outputs] = detail::build_tower(*hparams.backbone, width);
      backbone_ = &add_slot("backbone", layer);
      width = outputs + (heads_see_input_ ? width : 0);
    }
    heads_ = &add_slot("towers", std::make_shared<Heads>(hparams.tasks, width));
  }

  at::Tensor forward(const at::Tensor& input) override {
    if (backbone_ == nullptr) return (*heads_)(input);
    const at::Tensor shared = (*backbone_)(input);
    return (*heads_)(heads_see_input_ ? at::cat({input, shared}, 1) : shared);
  }

  nn::Slot& input_norm;
  /// Null without `embeddings`.
  std::shared_ptr<EmbeddingBagCollection> tables;

 private:
  bool heads_see_input_;
  nn::Slot* backbone_ = nullptr;
  nn::Slot* heads_ = nullptr;
};

template <class Value>
std::vector<double> for_each_task(const std::vector<RankingTask>& tasks, Value value) {
  std::vector<double> values(tasks.size());
  std::ranges::transform(tasks, values.begin(), value);
  return values;
}

/// Keeping a share of the positives and of the negatives multiplies the odds by their ratio.
double calibration_shift(const RankingTask& task) {
  return std::log(task.neg_downsampling_rate / task.pos_downsampling_rate);
}

class EngagementModel final : public detail::Ranker {
 public:
  EngagementModel(const std::shared_ptr<MaskNetwork>& network, const FeatureLayout& layout,
                  const std::vector<RankingTask>& tasks)
      : Ranker(network, layout, for_each_task(tasks, &RankingTask::pos_weight)),
        network_(*network),
        shifts_(at::tensor(for_each_task(tasks, calibration_shift), at::kFloat)),
        serving_weights_(
            at::tensor(for_each_task(tasks, &RankingTask::serving_weight), at::kFloat)) {}

  Outputs forward(const Batch& batch) override {
    at::Tensor input = network_.input_norm(dense(batch), {{binary(batch)}});
    if (network_.tables) {
      input = at::cat({input, network_.tables->forward(batch.keyed_jagged("sparse")).values()}, 1);
    }
    const at::Tensor logits = network_.forward(input).to(at::kFloat);
    const at::Tensor calibrated = (logits.detach() + shifts_.beside(logits)).sigmoid();
    return {{"logits", logits},
            {"probabilities", logits.detach().sigmoid()},
            {"calibrated_probabilities", calibrated},
            {"score", (calibrated * serving_weights_.beside(logits)).sum(1)}};
  }

 private:
  MaskNetwork& network_;
  detail::DeviceConstant shifts_;
  detail::DeviceConstant serving_weights_;
};

}  // namespace

void InputNormHparams::describe(Schema& s) {
  s.field("batch_norm", batch_norm, "Standardise the logarithms of the dense features");
  s.field("momentum", momentum, "Each batch's share in their running statistics. Unset: 0.01")
      .above(0)
      .at_most(1);
  s.field("clip_magnitude", clip_magnitude, "Then hold them within this of 0").above(0);
  s.field("layer_norm", layer_norm, "Then normalise them together with the binary features");
  s.check(batch_norm || !momentum, "momentum", "needs batch_norm; remove one of them");
}

void RankingTask::describe(Schema& s) {
  s.field("name", name, "Also the name of its label").required();
  s.check(name.find('/') == std::string::npos, "name", "must not have a slash; rename the task");
  s.mixin(tower);
  s.field("pos_weight", pos_weight, "A factor on the loss of the positives").above(0);
  s.field("pos_downsampling_rate", pos_downsampling_rate,
          "The share of the positives that the data has kept, for calibration")
      .above(0)
      .at_most(1);
  s.field("neg_downsampling_rate", neg_downsampling_rate, "The same for the negatives")
      .above(0)
      .at_most(1);
  s.field("serving_weight", serving_weight, "Its factor in the output `score`");

  const auto& mlp = tower.mask_net_config ? tower.mask_net_config->mlp : tower.mlp_config;
  const char* key = tower.mask_net_config ? "mask_net_config" : "mlp_config";
  s.check(!tower.is_set() || (mlp && (mlp->layer_sizes.empty() || mlp->layer_sizes.back() == 1)),
          key, "must give one logit; end it with an MLP whose last layer size is 1");
  s.check(!mlp || !mlp->final_layer_activation, key,
          "could give no probability below 0.5; remove its final_layer_activation");
}

void MaskNetHparams::describe(Schema& s) {
  s.field("tasks", tasks,
          "What to predict. A task without a tower has layers of 256, 128 and 1, with batch_norm")
      .required()
      .keyed_by("name");
  s.field("backbone", backbone, "A tower that the tasks share");
  s.field("multi_task_type", multi_task_type,
          "The tasks see the input, the backbone's output or both. Unset: share_all if there is a "
          "backbone");
  s.field(
      "embeddings", embeddings,
      "Tables whose rows join the input. A name with * stands for each id feature that fits it");
  s.field("input_norm", input_norm, "How the dense and binary features are scaled");
  s.field("dense_in_features", dense_in_features,
          "How many dense features a sample has. Unset: as the dataset says")
      .at_least(0);
  s.field("binary_in_features", binary_in_features, "The same for the binary ones").at_least(0);
  s.unsupported("featurization_config", "set the norms and the clamp under input_norm");

  s.check(!backbone || backbone->is_set(), "backbone", "is empty; give it mask_net_config");
  s.check(
      !multi_task_type || backbone.has_value() == (multi_task_type != MultiTaskType::share_none),
      "multi_task_type",
      backbone ? "leaves the backbone unused; remove one of them"
               : "needs a backbone; give one, or use share_none");
  std::set<std::string> names;
  for (const RankingTask& task : tasks) {
    if (names.insert(module_name(task.name)).second) continue;
    s.check(false, "tasks", fmt::format("has '{}' twice; rename one", task.name));
  }
}

std::shared_ptr<Model> MaskNet::build(const MaskNetHparams& hparams, const DataShape& data) {
  FeatureLayout layout = detail::example_layout(info.name, data);
  layout.dense =
      detail::feature_count("dense_in_features", hparams.dense_in_features, layout.dense);
  layout.binary =
      detail::feature_count("binary_in_features", hparams.binary_in_features, layout.binary);
  const auto network = std::make_shared<MaskNetwork>(hparams, layout);
  layout.ids = network->tables ? network->tables->id_features() : std::vector<IdFeature>();
  layout.tasks.clear();
  for (const RankingTask& task : hparams.tasks) layout.tasks.push_back(task.name);
  return std::make_shared<EngagementModel>(network, layout, hparams.tasks);
}

}  // namespace composer
