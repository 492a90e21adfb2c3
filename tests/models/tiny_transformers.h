// The tiny GPT-2 and BERT of scripts/record/transformer_twins.py, and what transformers made of
// them.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include <ATen/ATen.h>

#include <composer/checkpoint/safetensors.h>

#include <tests/models/from_yaml.h>

namespace composer::test {

inline const std::filesystem::path tiny_models = "tests/models/transformers";

inline const NamedTensors& recorded_twins() {
  static const NamedTensors all = read_safetensors(tiny_models / "recorded.safetensors");
  return all;
}

/// `model` with the weights of `source`, and further `keys`.
inline std::shared_ptr<Model> pretrained(const std::string& model, const std::string& source,
                                         const std::string& keys = "", const DataShape& data = {}) {
  return model_from_yaml(
      fmt::format("{{{}: {{pretrained_model_name: {}, use_pretrained: true, {}}}}}", model, source,
                  keys),
      data);
}

/// All 30 padded rows, with the labels of `task`.
inline Batch twin_samples(const std::string& task) {
  const NamedTensors& all = recorded_twins();
  Batch batch{{"input_ids", all.at("input_ids")},
              {"labels", all.at(task + "/labels")},
              {"attention_mask", all.at("attention_mask")}};
  if (task != "gpt2") batch.set("token_type_ids", all.at("token_type_ids"));
  return batch;
}

/// For the rows whose logits are recorded.
inline at::Tensor shown_logits(Model& model, const std::string& task) {
  model.network().eval();
  const Outputs outputs = model.forward(twin_samples(task).slice(0, 4));
  return outputs[task == "scores" ? "predictions" : "logits"];
}

inline bool is_recorded(const at::Tensor& ours, const std::string& name) {
  const at::Tensor& theirs = recorded_twins().at(name);
  return ours.sizes() == theirs.sizes() && ours.to(at::kFloat).allclose(theirs, 1e-4, 2e-5);
}

}  // namespace composer::test
