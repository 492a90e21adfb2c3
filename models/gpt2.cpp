#include <composer/models/gpt2.h>

#include <utility>

#include <composer/models/detail/hugging_face/twin.h>
#include <composer/sequence/language_model.h>
#include <composer/sequence/token_metrics.h>

namespace composer {
namespace {

nn::TransformerOptions options_of(const detail::ModelConfig& config) {
  const int64_t width = config.size("n_embd");
  return {.vocab_size = config.size("vocab_size"),
          .width = width,
          .layers = config.size("n_layer"),
          .heads = config.size("n_head"),
          .hidden_width = config["n_inner"].is_null() ? 4 * width : config.size("n_inner"),
          .positions = config.size("n_positions"),
          .activation = config.activation("activation_function"),
          .scales_by_head_size = config.flag("scale_attn_weights"),
          .scales_by_layer = config.flag("scale_attn_by_inverse_layer_idx"),
          .embedding_dropout = config.real("embd_pdrop"),
          .attention_dropout = config.real("attn_pdrop"),
          .residual_dropout = config.real("resid_pdrop"),
          .layer_norm_epsilon = config.real("layer_norm_epsilon"),
          .deviation = config.real("initializer_range")};
}

class GPT2Model final : public detail::TwinModel<LanguageModel> {
 public:
  using TwinModel::TwinModel;

  Outputs forward(const Batch& batch) override {
    const auto held = recomputation(network());
    return LanguageModel::forward(batch);
  }

  Metrics metrics() const override {
    return {std::make_shared<LanguageCrossEntropy>(next_token_targets, "HFCrossEntropy"),
            std::make_shared<Perplexity>(),
            std::make_shared<LanguageCrossEntropy>(next_token_targets)};
  }

  /// Of the matrix products, with the attention of each token to all of its row.
  std::optional<double> flops(const Batch& batch) const override {
    const at::Tensor ids = target_tokens(batch).ids;
    const nn::TransformerOptions sizes = options_of(config());
    const int64_t per_layer = (4 * sizes.width) + (2 * sizes.hidden_width) + (2 * ids.size(-1));
    const int64_t per_token = sizes.width * ((sizes.layers * per_layer) + sizes.vocab_size);
    // A product and a sum, once forwards and twice backwards.
    return 6 * static_cast<double>(per_token) * static_cast<double>(ids.numel());
  }
};

}  // namespace

void GPT2Hparams::describe(Schema& s) {
  s.mixin(common);
  s.unsupported("num_classes", "a language model has no classes; set model_config.vocab_size");
  detail::check_model_config(s, detail::gpt2_family(), common);
}

std::shared_ptr<Model> GPT2::build(const GPT2Hparams& hparams, const DataShape& data) {
  detail::Twin twin(detail::gpt2_family(), hparams.common, data);
  const auto network = std::make_shared<torch::nn::Module>();
  const auto transformer = network->register_module(
      "transformer", std::make_shared<nn::Transformer>(options_of(twin.config())));
  twin.adopt(*network, {.name = "GPT2LMHeadModel",
                        .body = "transformer.",
                        .ties = {{"lm_head.weight", "transformer.wte.weight"}}});
  LanguageModel::Parts parts{
      .network = network, .decoder = transformer, .tokenizer = twin.tokenizer()};
  return std::make_shared<GPT2Model>(std::move(twin), std::move(parts));
}

}  // namespace composer
