#include <composer/models/gpt2.h>

#include <utility>

#include <composer/models/detail/hugging_face/twin.h>
#include <composer/models/detail/transformer_size.h>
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
    return with_decoding_metrics(
        {std::make_shared<LanguageCrossEntropy>(next_token_targets, "HFCrossEntropy"),
         std::make_shared<Perplexity>()});
  }
};

DecoderHparams decoding_of(DecoderHparams decoder, const detail::ModelConfig& config) {
  if (decoder.eos_id || config["eos_token_id"].is_null()) return decoder;
  // A vocabulary that was made smaller may have lost it.
  if (config.size("eos_token_id") < config.size("vocab_size")) {
    decoder.eos_id = config.size("eos_token_id");
  }
  return decoder;
}

}  // namespace

void GPT2Hparams::describe(Schema& s) {
  s.mixin(common);
  s.field("decoder", decoder, "How predict decodes");
  s.unsupported("num_classes", "a language model has no classes; set model_config.vocab_size");
  detail::check_model_config(s, detail::gpt2_family(), common);
}

std::shared_ptr<LanguageModel> GPT2::build(const GPT2Hparams& hparams, const DataShape& data) {
  detail::Twin twin(detail::gpt2_family(), hparams.common, data);
  const auto network = std::make_shared<torch::nn::Module>();
  const nn::TransformerOptions sizes = detail::fitting_in_memory(options_of(twin.config()));
  const auto transformer =
      network->register_module("transformer", std::make_shared<nn::Transformer>(sizes));
  twin.adopt(*network, {.name = "GPT2LMHeadModel",
                        .body = "transformer.",
                        .ties = {{"lm_head.weight", "transformer.wte.weight"}}});
  LanguageModel::Parts parts{.network = network,
                             .decoder = transformer,
                             .tokenizer = twin.tokenizer_source(),
                             .decoding = decoding_of(hparams.decoder, twin.config())};
  return std::make_shared<GPT2Model>(std::move(twin), std::move(parts));
}

}  // namespace composer
