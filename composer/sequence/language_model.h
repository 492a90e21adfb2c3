#pragma once

#include <functional>
#include <memory>
#include <optional>

#include <composer/base/export.h>
#include <composer/core/model.h>
#include <composer/nn/transformer.h>

namespace composer {

/// A task whose network predicts each next token, from those before and perhaps from a source.
class COMPOSER_API LanguageModel : public Model {
 public:
  struct Parts {
    /// Holds the transformers, under the names that their parameters are to have.
    std::shared_ptr<torch::nn::Module> network;
    std::shared_ptr<nn::Transformer> decoder;
    /// Null unless the batches have a source.
    std::shared_ptr<nn::Transformer> encoder;
    /// Called when text is first needed, since it may download. Null, or gives null: there is none.
    std::function<std::shared_ptr<const Tokenizer>()> tokenizer;
  };

  explicit LanguageModel(Parts parts);

  /// Gives `logits`, deferred on the fast path.
  Outputs forward(const Batch& batch) override;
  /// The term `total`: the mean cross-entropy of the targets that count.
  NamedTensors loss(const Outputs& outputs, const Batch& batch) override;
  NamedTensors loss_weights(const Batch& batch) const override;
  std::optional<int64_t> vocab_size() const override { return parts_.decoder->options.vocab_size; }

 private:
  Parts parts_;
};

}  // namespace composer
