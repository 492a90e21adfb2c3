// The tiny models that scripts/record/sequence_tasks.py has recorded.
#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/ATen.h>

#include <composer/checkpoint/safetensors.h>
#include <composer/models/transformer_tasks.h>

namespace composer::test {

using Ids = std::vector<int64_t>;

inline constexpr int64_t vocab_size = 11;
inline constexpr int64_t eos_id = 7;
inline constexpr TransformerHparams tiny_network{.vocab_size = vocab_size,
                                                 .model_dims = 8,
                                                 .hidden_dims = 12,
                                                 .num_heads = 2,
                                                 .num_layers = 2,
                                                 .activation = nn::ActivationKind::gelu_new,
                                                 .learnt_positions = 16,
                                                 .scale_sqrt_depth = false};

/// The tensors whose names begin with `prefix`, without it.
inline NamedTensors recorded(std::string_view prefix = "") {
  NamedTensors found;
  for (const auto& [name, tensor] : read_safetensors("tests/tasks/recorded.safetensors")) {
    if (name.starts_with(prefix)) found[name.substr(prefix.size())] = tensor;
  }
  return found;
}

inline std::shared_ptr<LanguageModel> recorded_lm(TransformerLMHparams hparams = {}) {
  hparams.lm = tiny_network;
  hparams.decoder.eos_id = eos_id;
  auto model = TransformerLM::make(hparams);
  model->restore_state(recorded("lm/"));
  return model;
}

inline std::shared_ptr<LanguageModel> recorded_pair(SequenceModelHparams hparams = {}) {
  hparams.model = tiny_network;
  auto model = SequenceModel::make(hparams);
  model->restore_state(recorded("pair/"));
  return model;
}

/// Three rows, with padded sources and uneven weights.
inline Batch recorded_batch() {
  Batch batch;
  for (const auto& [name, tensor] : recorded("batch/")) batch.set(name, tensor);
  return batch;
}

inline at::Tensor matrix(std::initializer_list<Ids> rows) {
  std::vector<at::Tensor> parts;
  for (const Ids& row : rows) parts.push_back(at::tensor(row));
  return at::stack(parts);
}

inline bool is_close(const at::Tensor& a, const at::Tensor& b) {
  return a.sizes() == b.sizes() && a.allclose(b, 1e-4, 1e-5);
}

}  // namespace composer::test
