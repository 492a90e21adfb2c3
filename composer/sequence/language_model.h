#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/core/detail/checks_data.h>
#include <composer/core/model.h>
#include <composer/nn/transformer.h>
#include <composer/sequence/decoder_hparams.h>

namespace composer {

/// A task whose network predicts each next token, from those before and perhaps from a source.
///
///     for (const std::string& text : model->generate({"Once upon"}, {.max_decode_steps = 20})) ...
class COMPOSER_API LanguageModel : public Model, public detail::ChecksData {
 public:
  /// What the model is made of.
  struct Parts {
    /// Holds the transformers, under the names that their parameters are to have.
    std::shared_ptr<torch::nn::Module> network;
    std::shared_ptr<nn::Transformer> decoder;
    /// Null unless the batches have a source.
    std::shared_ptr<nn::Transformer> encoder;
    /// Called when text is first needed, since it may download. Null, or gives null: there is none.
    std::function<std::shared_ptr<const Tokenizer>()> tokenizer;
    /// How `predict` decodes. Its `eos_id` also serves other settings that leave theirs unset.
    DecoderHparams decoding;
    /// Whether `forward` gives the scores of each token and row too, except in training.
    bool return_predictions = false;
    /// Pax's: the share of each target that the other tokens get, in evaluation too.
    double label_smoothing_prob = 0;
  };

  /// Throws ConfigError without a decoder, or for settings that do not fit its vocabulary.
  explicit LanguageModel(Parts parts);

  /// Gives `logits`, deferred on the fast path.
  Outputs forward(const Batch& batch) override;
  /// Decodes, and adds the batch's fields. Without a `seqlen` or prompts it is `forward`.
  Outputs predict(const Batch& batch) override;
  /// The term `total`: the mean cross-entropy of the targets that count.
  NamedTensors loss(const Outputs& outputs, const Batch& batch) override;
  NamedTensors loss_weights(const Batch& batch) const override;
  at::Tensor sample_losses(const Outputs& outputs, const Batch& batch) override;
  /// Pax's, with those of `with_decoding_metrics`.
  Metrics metrics() const override;
  std::optional<int64_t> vocab_size() const override { return parts_.decoder->options.vocab_size; }

  bool has_source() const { return parts_.encoder != nullptr; }
  const DecoderHparams& decoding() const { return parts_.decoding; }
  /// Null if there is none.
  std::shared_ptr<const Tokenizer> tokenizer() const;

  // Decoding is without dropout and autograd, and draws nothing from LibTorch's generator.

  /// What follows each prompt. For a model with a source, the prompt is that. With neither
  /// `seqlen` nor `max_decode_steps`, it is at most 64 tokens.
  std::vector<std::string> generate(const std::vector<std::string>& prompts,
                                    const DecoderHparams& settings = {});
  /// The same for a batch from `prompt_batch`, or a slice of one.
  std::vector<std::string> generate_from(const Batch& prompts, const DecoderHparams& settings = {});
  /// The same in ids, with the one that ended the row.
  std::vector<std::vector<int64_t>> generate_ids(const std::vector<std::vector<int64_t>>& prompts,
                                                 const DecoderHparams& settings = {});
  /// A batch whose rows `decode` and `predict` continue whole.
  Batch prompt_batch(const std::vector<std::string>& prompts) const;

  /// Gives `output_ids`, `decode_lengths` and `logprobs`. Without a source, each row starts from a
  /// prefix of random length: see `prefix_lengths`, `prefix_ids` and `original_lengths`.
  NamedTensors decode(const Batch& batch, const DecoderHparams& settings);
  /// Throws what `decode` would, without running the network.
  void check_decoding(const Batch& batch, const DecoderHparams& settings) const;
  /// Of the outputs of `decode`.
  Metrics decoding_metrics() const;

 protected:
  /// Adds `decoding_metrics` if evaluation decodes.
  Metrics with_decoding_metrics(Metrics metrics) const;

 private:
  struct Rows;

  /// Reads the first rows, and all of them if the dataset says that some may be too long.
  void check_evaluation_data(const Dataset& data) const override;
  nn::Memory encode(const Batch& batch) const;
  Outputs score(const Batch& batch) const;
  Rows search(const Batch& batch, const DecoderHparams& settings, bool wants_logprobs) const;

  Parts parts_;
  mutable std::optional<std::shared_ptr<const Tokenizer>> tokenizer_;
};

}  // namespace composer
