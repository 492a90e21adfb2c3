#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <composer/models/detail/hugging_face/config.h>
#include <composer/models/detail/hugging_face/weights.h>
#include <composer/models/detail/tokenizer_source.h>
#include <composer/nn/slot.h>

namespace composer::detail {

/// Whether attention knows the positions, which lifts the limit on a row's length.
bool has_alibi(const torch::nn::Module& network);

/// What a model knows of the class of `transformers` that it equals. It is made first, to size the
/// network; then it adopts that, and becomes a base of the model.
class Twin {
 public:
  Twin(const ModelFamily& family, HuggingFaceOptions options, const DataShape& data);

  /// Loads the pretrained weights, if they were asked for.
  void adopt(const torch::nn::Module& network, const Architecture& architecture);

  ModelConfig& config() { return config_; }
  const ModelConfig& config() const { return config_; }
  /// It may be null, or give null.
  const TokenizerSource& tokenizer_source() const { return tokenizer_source_; }
  /// Whether these have the names and shapes that the network's had, before any surgery.
  bool fits(const NamedTensors& tensors) const;
  const std::vector<std::string>& notes() const { return notes_; }

 protected:
  bool has_all_weights() const { return has_all_weights_; }
  /// To be held during a forward pass, for `gradient_checkpointing`. Made anew each time, they
  /// stand outside the wrappers of sharding, as a second run needs.
  std::vector<std::shared_ptr<const nn::Slot::Wrapper>> recomputation(
      torch::nn::Module& network) const;

 private:
  HuggingFaceOptions options_;
  ModelConfig config_;
  TokenizerSource tokenizer_source_;
  std::map<std::string, std::vector<int64_t>> shapes_;
  std::vector<std::string> notes_;
  bool has_all_weights_ = false;
};

/// The task `Task`, with a network that a Twin has adopted.
template <class Task>
class TwinModel : public Task, public Twin {
 public:
  template <class... Arguments>
  explicit TwinModel(Twin twin, Arguments&&... arguments)
      : Task(std::forward<Arguments>(arguments)...), Twin(std::move(twin)) {}

  bool is_pretrained() const override { return has_all_weights(); }
  std::optional<int64_t> vocab_size() const override { return config().size("vocab_size"); }
};

}  // namespace composer::detail
