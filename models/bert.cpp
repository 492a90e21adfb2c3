#include <composer/models/bert.h>

#include <utility>

#include <composer/models/detail/hugging_face/bert_body.h>
#include <composer/models/detail/hugging_face/twin.h>
#include <composer/nn/layers.h>
#include <composer/sequence/detail/token_scores.h>
#include <composer/sequence/token_metrics.h>

namespace composer {
namespace {

/// Prepares hidden states for the token embeddings.
class PredictionHead : public nn::Layer {
 public:
  explicit PredictionHead(const nn::BertOptions& sizes)
      : bias(register_parameter("bias", at::zeros({sizes.vocab_size}, at::kFloat))),
        transform_(add_slot("transform", make_transform(sizes))) {}

  at::Tensor forward(const at::Tensor& input) override { return transform_(input); }

  at::Tensor bias;

 private:
  static std::shared_ptr<nn::Sequential> make_transform(const nn::BertOptions& sizes) {
    auto layers = std::make_shared<nn::Sequential>();
    layers->add_slot("dense", sizes.linear(sizes.width, sizes.width));
    layers->add_slot("transform_act_fn", std::make_shared<nn::Activation>(sizes.activation));
    layers->add_slot("LayerNorm", sizes.layer_norm());
    return layers;
  }

  const nn::Slot& transform_;
};

struct MaskedNetwork : torch::nn::Module {
  explicit MaskedNetwork(const nn::BertOptions& sizes)
      : bert(register_module("bert", std::make_shared<nn::Bert>(sizes))),
        head(register_module("cls", std::make_shared<torch::nn::Module>())
                 ->register_module("predictions", std::make_shared<PredictionHead>(sizes))) {}

  // In no slots, since the deferred logits read their parameters later.
  std::shared_ptr<nn::Bert> bert;
  std::shared_ptr<PredictionHead> head;
};

class MaskedModel final : public detail::BertModel<Model> {
 public:
  MaskedModel(Twin twin, const std::shared_ptr<MaskedNetwork>& parts)
      : BertModel(std::move(twin), parts), parts_(*parts) {}

  Outputs forward(const Batch& batch) override {
    const auto held = recomputation(parts_);
    const at::Tensor hidden = parts_.head->forward(detail::encode(*parts_.bert, batch));
    Outputs outputs;
    outputs.set("logits", parts_.bert->head(hidden, parts_.head->bias));
    // Reading them computes them whole.
    if (!parts_.bert->fast_paths()) outputs["logits"];
    return outputs;
  }

  NamedTensors loss(const Outputs& outputs, const Batch& batch) override {
    return {{"total", detail::score_tokens(outputs, masked_token_targets(batch)).mean()}};
  }

  NamedTensors loss_weights(const Batch& batch) const override {
    return {{"total", masked_token_targets(batch).weights.sum()}};
  }

  Metrics metrics() const override {
    return {std::make_shared<LanguageCrossEntropy>(masked_token_targets),
            std::make_shared<MaskedAccuracy>()};
  }

 private:
  MaskedNetwork& parts_;
};

}  // namespace

void BertHparams::describe(Schema& s) {
  s.mixin(common);
  s.unsupported("num_classes", "this model predicts tokens; use bert_classification");
  detail::check_model_config(s, detail::bert_family(), common);
}

std::shared_ptr<Model> Bert::build(const BertHparams& hparams, const DataShape& data) {
  detail::Twin twin(detail::bert_family(), hparams.common, data);
  const auto network = std::make_shared<MaskedNetwork>(detail::bert_options(twin.config()));
  twin.adopt(*network,
             {.name = "BertForMaskedLM",
              .body = "bert.",
              .heads = {"cls."},
              .ties = {{"cls.predictions.decoder.weight", "bert.embeddings.word_embeddings.weight"},
                       {"cls.predictions.decoder.bias", "cls.predictions.bias"}}});
  return std::make_shared<MaskedModel>(std::move(twin), network);
}

}  // namespace composer
