// Small runs in which every registered plugin has something to do.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <tests/support/loopback_port.h>

namespace composer::test {

inline constexpr std::string_view small_bert =
    "vocab_size: 20, hidden_size: 8, intermediate_size: 16, num_attention_heads: 2, "
    "num_hidden_layers: 1, max_position_embeddings: 8";
inline constexpr std::string_view synthetic_text =
    "use_synthetic: true, tokenizer_name: bytes, max_seq_length: 8";

/// The keys that a plugin needs, or without which it would leave so small a run alone.
inline std::string settings_of(std::string_view name) {
  static const LoopbackPort no_server;
  static const std::map<std::string_view, std::string> keys{
      {"alibi", "max_sequence_length: 8, train_sequence_length_scaling: 0.5"},
      {"blurpool", "min_channels: 1"},
      {"ema", "half_life: 2ba"},
      {"factorize", "min_channels: 8, latent_channels: 2, min_features: 8, latent_features: 2"},
      {"ghost_batchnorm", "ghost_batch_size: 2"},
      {"gradient_clipping", "clipping_type: norm, clipping_threshold: 0.5"},
      {"gyro_dropout", "sigma: 4, tau: 2"},
      {"layer_freezing", "freeze_start: 0"},
      {"progressive_resizing", "delay_fraction: 0.1"},
      {"selective_backprop", "start: 0"},
      {"seq_length_warmup", "duration: 0.75, min_seq_length: 2, max_seq_length: 8, step_size: 2"},
      {"squeeze_excite", "min_channels: 8, latent_channels: 4"},
      {"stochastic_depth",
       "target_layer_name: ResidualBlock, drop_rate: 0.5, drop_distribution: uniform, "
       "drop_warmup: 0.25dur"},
      {"swa",
       "swa_start: 0.25dur, swa_end: 0.8dur, update_interval: 1ba, "
       "schedule_swa_lr: true, swa_lr: 0.01"},
      {"early_stopper", "monitor: Accuracy, dataloader_label: eval"},
      {"threshold_stopper", "monitor: Accuracy, dataloader_label: eval, threshold: 0.99"},
      {"generate", "prompts: [a], interval: 3ba, max_new_tokens: 2, do_sample: true"},
      {"mlflow",
       fmt::format("tracking_uri: 'http://127.0.0.1:{}', close_timeout: 0", no_server.number)},
      {"sgd", "lr: 0.1, momentum: 0.9"},
      {"decoupled_sgdw", "lr: 0.1, momentum: 0.9"},
      {"step", "step_size: 2ba"},
      {"multistep", "milestones: [1ep]"},
      {"multistep_with_warmup", "milestones: [1ep], t_warmup: 2ba"},
      {"exponential", "gamma: 0.5"},
      {"cosine_warmrestart", "t_0: 3ba"},
      {"polynomial", "power: 2"}};
  if (const auto found = keys.find(name); found != keys.end()) return found->second;
  return name.ends_with("_with_warmup") ? "t_warmup: 2ba" : "";
}

/// As an item of a list in YAML.
inline std::string plugin_yaml(std::string_view name) {
  return fmt::format("{{{}: {{{}}}}}", name, settings_of(name));
}

/// Two epochs of four batches, on a network with each kind of layer that surgery looks for.
/// BatchNorm and dropout make an update depend on its microbatches, so they can be left out.
inline std::string small_run_yaml(bool batch_norm_and_dropout) {
  const auto optional = [&](const char* layer) { return batch_norm_and_dropout ? layer : "relu"; };
  return fmt::format(
      "model:\n"
      "  sequential:\n"
      "    layers:\n"
      "      - conv2d: {{out_channels: 8, kernel_size: 3, stride: 2, padding: 1}}\n"
      "      - {}\n"
      "      - max_pool2d: {{kernel_size: 2}}\n"
      "      - residual:\n"
      "          layers: [conv2d: {{out_channels: 8, kernel_size: 3, padding: 1}},\n"
      "                   group_norm: {{num_groups: 2}}]\n"
      "      - adaptive_avg_pool2d: {{output_size: [1]}}\n"
      "      - flatten\n"
      "      - linear: {{out_features: 8}}\n"
      "      - layer_norm\n"
      "      - {}\n"
      "      - linear\n"
      "train_dataset: {{synthetic: {{total_dataset_size: 22, data_shape: [3, 16, 16],\n"
      "                            num_classes: 3, drop_last: false}}}}\n"
      "val_dataset: {{synthetic: {{total_dataset_size: 6, data_shape: [3, 16, 16],\n"
      "                          num_classes: 3}}}}\n"
      "max_duration: 2ep\ntrain_batch_size: 6\nseed: 3\nrun_name: sweep\n",
      optional("batch_norm"), optional("dropout"));
}

/// As long a run of a BERT, on masked text.
inline std::string text_run_yaml(bool dropout) {
  return fmt::format(
      "model: {{bert: {{model_config: {{{0}, hidden_dropout_prob: {1},\n"
      "                               attention_probs_dropout_prob: {1}}}}}}}\n"
      "train_dataset: {{lm: {{{2}, split: train, use_masked_lm: true, mlm_probability: 0.5}}}}\n"
      "train_subset_num_batches: 4\n"
      "max_duration: 2ep\ntrain_batch_size: 6\nseed: 3\nrun_name: sweep\n",
      small_bert, dropout ? 0.1 : 0, synthetic_text);
}

/// As long a run of a model that writes text.
inline std::string writer_run_yaml(bool dropout) {
  return fmt::format(
      "model: {{language_model: {{lm: {{model_dims: 8, num_layers: 1, dropout_prob: {}}},\n"
      "                         tokenizer_name: bytes}}}}\n"
      "train_dataset: {{lm: {{{}, split: train}}}}\n"
      "train_subset_num_batches: 4\n"
      "max_duration: 2ep\ntrain_batch_size: 6\nseed: 3\nrun_name: sweep\n",
      dropout ? 0.1 : 0, synthetic_text);
}

/// Whether the algorithm would refuse the images of `small_run_yaml`, or leave them alone.
inline bool is_for_text(std::string_view name) {
  return name == "alibi" || name == "gated_linear_units" || name == "seq_length_warmup";
}

}  // namespace composer::test
