#include <utility>

#include <torch/nn.h>

#include <composer/base/error.h>
#include <composer/metrics/agreement.h>
#include <composer/metrics/tasks.h>
#include <composer/models/bert.h>
#include <composer/models/detail/hugging_face/bert_body.h>
#include <composer/models/detail/hugging_face/twin.h>
#include <composer/nn/layers.h>

namespace composer {
namespace {

using Json = nlohmann::json;

constexpr int64_t most_labels = 1 << 20;

class SequenceNetwork : public nn::Layer {
 public:
  SequenceNetwork(const nn::BertOptions& sizes, double dropout, int64_t labels)
      : bert_(register_module("bert", std::make_shared<nn::Bert>(sizes))),
        pooler_(bert_->add_slot("pooler", make_pooler(sizes))),
        dropout_(add_slot("dropout", torch::nn::Dropout(dropout))),
        classifier_(add_slot("classifier", sizes.linear(sizes.width, labels))) {}

  at::Tensor forward(const at::Tensor& ids) override { return classify(bert_->forward(ids)); }
  at::Tensor logits(const Batch& batch) { return classify(detail::encode(*bert_, batch)); }

 private:
  static std::shared_ptr<nn::Sequential> make_pooler(const nn::BertOptions& sizes) {
    auto layers = std::make_shared<nn::Sequential>();
    layers->add_slot("dense", sizes.linear(sizes.width, sizes.width));
    layers->add_slot("activation", std::make_shared<nn::Activation>(nn::ActivationKind::tanh));
    return layers;
  }

  /// By the state of each row's first token.
  at::Tensor classify(const at::Tensor& hidden) const {
    return classifier_(dropout_(pooler_(hidden.select(1, 0))));
  }

  std::shared_ptr<nn::Bert> bert_;
  const nn::Slot& pooler_;
  const nn::Slot& dropout_;
  const nn::Slot& classifier_;
};

class TextClassifier final : public detail::BertModel<Classifier> {
 public:
  TextClassifier(Twin twin, const std::shared_ptr<SequenceNetwork>& net, int64_t labels)
      : BertModel(std::move(twin), net), net_(*net), labels_(labels) {}

  Outputs forward(const Batch& batch) override {
    const auto held = recomputation(net_);
    return {{"logits", net_.logits(batch)}};
  }

  Metrics metrics() const override {
    Metrics all = Classifier::metrics();
    all.push_back(std::make_shared<MatthewsCorrCoef>());
    if (labels_ == 2) all.push_back(std::make_shared<BinaryF1Score>());
    return all;
  }

 private:
  SequenceNetwork& net_;
  int64_t labels_;
};

class TextRegressor final : public detail::BertModel<Regressor> {
 public:
  TextRegressor(Twin twin, const std::shared_ptr<SequenceNetwork>& net)
      : BertModel(std::move(twin), net), net_(*net) {}

  Outputs forward(const Batch& batch) override {
    const auto held = recomputation(net_);
    return {{"predictions", net_.logits(batch)}};
  }

  Metrics metrics() const override {
    Metrics all = Regressor::metrics();
    all.push_back(std::make_shared<SpearmanCorrCoef>());
    return all;
  }

 private:
  SequenceNetwork& net_;
};

std::optional<int64_t> labels_in(const Json& count, const Json& names) {
  if (count.is_number_integer()) return count.get<int64_t>();
  return names.is_object() ? std::optional<int64_t>(names.size()) : std::nullopt;
}

Json own_value(const BertClassificationHparams& hparams, const char* key) {
  return Json::parse(hparams.common.model_config.value_or(FreeMap{}).json).value(key, Json());
}

/// Throws ConfigError if the hparams say it in several ways that differ.
std::optional<int64_t> stated_labels(const BertClassificationHparams& hparams) {
  std::optional<int64_t> stated;
  for (const auto& count :
       {hparams.num_labels, hparams.num_classes, labels_in(own_value(hparams, "num_labels"), {}),
        labels_in({}, own_value(hparams, "id2label"))}) {
    if (stated && count && *stated != *count) {
      throw ConfigError(
          "num_labels, num_classes and model_config ask for both {} and {} labels; keep one",
          *stated, *count);
    }
    if (count) stated = count;
  }
  return stated;
}

void check_problem_type(const Json& type, std::optional<int64_t> labels) {
  const bool regresses = type == "regression";
  const bool is_known = regresses || type == "single_label_classification";
  if (type.is_null() || (is_known && (!labels || regresses == (*labels == 1)))) return;
  throw ConfigError(
      "the problem_type {} is not implemented for these labels: one label is regression, and more "
      "are single_label_classification; set model_config.problem_type to null",
      type.dump());
}

int64_t choose_labels(const BertClassificationHparams& hparams, const detail::ModelConfig& config,
                      const DataShape& data) {
  const auto needed = data.num_targets ? data.num_targets : data.num_classes;
  const int64_t labels = stated_labels(hparams).value_or(
      needed.value_or(labels_in(config["num_labels"], config["id2label"]).value_or(2)));
  if (labels > most_labels) {
    throw ConfigError("num_labels is {}, and the most is {}; lower it", labels, most_labels);
  }
  if (data.num_targets && (labels != 1 || *data.num_targets != 1)) {
    throw ConfigError(
        "the dataset is for regression, which needs one target and num_labels 1, but they are {} "
        "and {}",
        *data.num_targets, labels);
  }
  if (data.num_classes && labels < *data.num_classes) {
    throw ConfigError("the model's num_labels is {}, but the dataset has {}; raise or remove it",
                      labels, *data.num_classes);
  }
  return labels;
}

/// Makes the configuration tell of this head, and not of the one that the named model had.
void record_labels(detail::ModelConfig& config, const BertClassificationHparams& hparams,
                   int64_t labels) {
  if (labels_in(config["num_labels"], config["id2label"]).value_or(2) != labels) {
    config.set("problem_type", own_value(hparams, "problem_type"));
  }
  check_problem_type(config["problem_type"], labels);
  config.unset("num_labels");
  if (labels_in({}, config["id2label"]) == labels) return;
  Json names;
  for (int64_t i = 0; i < labels; ++i) names[std::to_string(i)] = fmt::format("LABEL_{}", i);
  config.set("id2label", std::move(names));
}

}  // namespace

void BertClassificationHparams::describe(Schema& s) {
  s.mixin(common);
  s.field("num_labels", num_labels,
          "Classes, or 1 for regression; by default the dataset's, the configuration's, or 2")
      .at_least(1)
      .at_most(most_labels);
  s.field("num_classes", num_classes, "The same as num_labels").at_least(1).at_most(most_labels);
  detail::check_model_config(s, detail::bert_family(), common);
  s.check("num_labels",
          [this] { check_problem_type(own_value(*this, "problem_type"), stated_labels(*this)); });
}

std::shared_ptr<Model> BertClassification::build(const BertClassificationHparams& hparams,
                                                 const DataShape& data) {
  detail::Twin twin(detail::bert_family(), hparams.common, data);
  detail::ModelConfig& config = twin.config();
  const int64_t labels = choose_labels(hparams, config, data);
  record_labels(config, hparams, labels);

  const nn::BertOptions sizes = detail::bert_options(config);
  const double dropout =
      config["classifier_dropout"].is_null() ? sizes.dropout : config.real("classifier_dropout");
  const auto network = std::make_shared<SequenceNetwork>(sizes, dropout, labels);
  twin.adopt(*network, {.name = "BertForSequenceClassification",
                        .body = "bert.",
                        .heads = {"classifier.", "bert.pooler."}});
  if (labels == 1) return std::make_shared<TextRegressor>(std::move(twin), network);
  return std::make_shared<TextClassifier>(std::move(twin), network, labels);
}

}  // namespace composer
