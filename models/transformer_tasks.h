// Pax's two tasks for transformers.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <composer/hparams/plugin.h>
#include <composer/sequence/language_model.h>

namespace composer {

/// The network. An encoder and its decoder are of one size.
struct COMPOSER_API TransformerHparams {
  std::optional<int64_t> vocab_size;
  int64_t model_dims = 256;
  std::optional<int64_t> hidden_dims;
  int64_t num_heads = 4;
  int64_t num_layers = 4;
  double dropout_prob = 0;
  std::optional<double> atten_dropout_prob;
  double input_dropout_prob = 0;
  nn::ActivationKind activation = nn::ActivationKind::relu;
  std::optional<int64_t> learnt_positions;
  bool scale_sqrt_depth = true;
  std::optional<double> init_std;

  void describe(Schema& s);
};

/// A mixin of both tasks' hparams.
struct COMPOSER_API TransformerTaskHparams {
  bool return_predictions = false;
  std::optional<std::string> tokenizer_name;

  void describe(Schema& s);
};

struct COMPOSER_API TransformerLMHparams {
  TransformerHparams lm;
  DecoderHparams decoder;
  TransformerTaskHparams task;

  void describe(Schema& s);
};

/// Its parameters have the names of Hugging Face's GPT2Model.
struct COMPOSER_API TransformerLM : Factory<TransformerLM, Model, TransformerLMHparams> {
  static constexpr PluginInfo info{"language_model", "A transformer that predicts the next token"};
  static std::shared_ptr<LanguageModel> build(const TransformerLMHparams& hparams,
                                              const DataShape& data);
};

struct COMPOSER_API SequenceModelHparams {
  TransformerHparams model;
  DecoderHparams decoder;
  double label_smoothing_prob = 0;
  TransformerTaskHparams task;

  void describe(Schema& s);
};

/// Its `encoder` and `decoder` each have the parameters of a GPT2Model, the second with
/// cross-attention.
struct COMPOSER_API SequenceModel : Factory<SequenceModel, Model, SequenceModelHparams> {
  static constexpr PluginInfo info{"sequence_model",
                                   "A transformer encoder-decoder, from one sequence to another"};
  static std::shared_ptr<LanguageModel> build(const SequenceModelHparams& hparams,
                                              const DataShape& data);
};

}  // namespace composer
