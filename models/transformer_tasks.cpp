#include <composer/models/transformer_tasks.h>

#include <cmath>
#include <utility>

#include <composer/base/error.h>
#include <composer/models/detail/tokenizer_source.h>
#include <composer/models/detail/transformer_size.h>

namespace composer {
namespace {

using detail::tokenizer_source;
using detail::TokenizerSource;

nn::TransformerOptions options_of(const TransformerHparams& hparams, std::string_view key,
                                  const TokenizerSource& tokenizer) {
  if (!hparams.vocab_size && !tokenizer) {
    throw ConfigError(
        "there is no tokenizer to take the vocabulary from; set the model's {}.vocab_size or "
        "tokenizer_name",
        key);
  }
  const double root_of_width = std::sqrt(static_cast<double>(hparams.model_dims));
  return {.vocab_size = hparams.vocab_size ? *hparams.vocab_size : tokenizer()->vocab_size(),
          .width = hparams.model_dims,
          .layers = hparams.num_layers,
          .heads = hparams.num_heads,
          .hidden_width = hparams.hidden_dims.value_or(4 * hparams.model_dims),
          .positions = hparams.learnt_positions,
          .positions_key = "learnt_positions",
          .embedding_scale = hparams.scale_sqrt_depth ? root_of_width : 1,
          .activation = hparams.activation,
          .embedding_dropout = hparams.input_dropout_prob,
          .attention_dropout = hparams.atten_dropout_prob.value_or(hparams.dropout_prob),
          .residual_dropout = hparams.dropout_prob,
          .deviation = hparams.init_std.value_or(0.5 / root_of_width)};
}

std::shared_ptr<nn::Transformer> make_transformer(const nn::TransformerOptions& options) {
  return std::make_shared<nn::Transformer>(detail::fitting_in_memory(options));
}

void describe_decoder(Schema& s, DecoderHparams& decoder, const TransformerHparams& network) {
  s.field("decoder", decoder, "How predict decodes");
  s.check(decoder.seqlen <= network.learnt_positions.value_or(decoder.seqlen), "decoder.seqlen",
          "is more than the network's learnt_positions; lower it");
  s.check(!network.vocab_size || decoder.eos_id < network.vocab_size, "decoder.eos_id",
          "is not below the network's vocab_size; lower it");
}

}  // namespace

void TransformerHparams::describe(Schema& s) {
  s.field("vocab_size", vocab_size, "Unset: the tokenizer's").at_least(2);
  s.field("model_dims", model_dims, "The width of embeddings and hidden states")
      .at_least(1)
      .at_most(1 << 20);
  s.field("hidden_dims", hidden_dims, "The width of feed-forward layers. Unset: 4 × model_dims")
      .at_least(1);
  s.field("num_heads", num_heads, "Of each attention").at_least(1);
  s.check(num_heads < 1 || model_dims % num_heads == 0, "num_heads",
          "must divide model_dims; change one of them");
  s.field("num_layers", num_layers, "Of the decoder, and as many of an encoder").at_least(1);
  s.field("dropout_prob", dropout_prob, "On the output of attention and feed-forward layers")
      .at_least(0)
      .below(1);
  s.field("atten_dropout_prob", atten_dropout_prob, "On attention weights. Unset: dropout_prob")
      .at_least(0)
      .below(1);
  s.field("input_dropout_prob", input_dropout_prob, "On the embeddings").at_least(0).below(1);
  s.field("activation", activation, "Of the feed-forward layers");
  s.field("learnt_positions", learnt_positions,
          "Learn embeddings for this many positions. Unset: sinusoids, for any length")
      .at_least(1);
  s.field("scale_sqrt_depth", scale_sqrt_depth,
          "Multiply token embeddings by the root of model_dims");
  s.field("init_std", init_std, "Of the first weights. Unset: 0.5 over the root of model_dims")
      .above(0);
}

void TransformerTaskHparams::describe(Schema& s) {
  s.field("return_predictions", return_predictions,
          "Evaluation and predict also give the scores of each token and row");
  s.field("tokenizer_name", tokenizer_name, "Reads prompts and writes text. Unset: the dataset's");
}

void TransformerLMHparams::describe(Schema& s) {
  s.field("lm", lm, "The network");
  describe_decoder(s, decoder, lm);
  s.mixin(task);
}

void SequenceModelHparams::describe(Schema& s) {
  s.field("model", model, "The network");
  describe_decoder(s, decoder, model);
  s.check(decoder.min_prefix_len == DecoderHparams().min_prefix_len, "decoder.min_prefix_len",
          "is for language models, and this one decodes from a source; remove it");
  s.field("label_smoothing_prob", label_smoothing_prob,
          "The share of each target that the other tokens get, in evaluation too")
      .at_least(0)
      .below(1);
  s.mixin(task);
}

std::shared_ptr<LanguageModel> TransformerLM::build(const TransformerLMHparams& hparams,
                                                    const DataShape& data) {
  const TokenizerSource tokenizer = tokenizer_source(hparams.task.tokenizer_name, data);
  const auto network = make_transformer(options_of(hparams.lm, "lm", tokenizer));
  return std::make_shared<LanguageModel>(
      LanguageModel::Parts{.network = network,
                           .decoder = network,
                           .tokenizer = tokenizer,
                           .decoding = hparams.decoder,
                           .return_predictions = hparams.task.return_predictions});
}

std::shared_ptr<LanguageModel> SequenceModel::build(const SequenceModelHparams& hparams,
                                                    const DataShape& data) {
  const TokenizerSource tokenizer = tokenizer_source(hparams.task.tokenizer_name, data);
  nn::TransformerOptions encoding = options_of(hparams.model, "model", tokenizer);
  nn::TransformerOptions decoding = encoding;
  encoding.causal = false;
  decoding.cross_attention = true;
  const auto network = std::make_shared<torch::nn::Module>();
  const auto encoder = network->register_module("encoder", make_transformer(encoding));
  const auto decoder = network->register_module("decoder", make_transformer(decoding));
  return std::make_shared<LanguageModel>(
      LanguageModel::Parts{.network = network,
                           .decoder = decoder,
                           .encoder = encoder,
                           .tokenizer = tokenizer,
                           .decoding = hparams.decoder,
                           .return_predictions = hparams.task.return_predictions,
                           .label_smoothing_prob = hparams.label_smoothing_prob});
}

}  // namespace composer
