// A small run for each registered plugin, and for each model.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include <composer/hparams/load.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>

#include <tests/run/plugin_settings.h>

#include <tests/support/test.h>

namespace composer::test {

inline void for_each_plugin(const std::function<void(const RunHparams&)>& check,
                            bool batch_norm_and_dropout = true) {
  const TemporaryFolder folder;
  const Registry registry = builtin_registry();
  for (const char* kind : {"algorithm", "callback", "logger", "optimizer", "scheduler"}) {
    REQUIRE(!registry.plugins(kind).empty());
    for (const PluginInfo& plugin : registry.plugins(kind)) {
      CAPTURE(plugin.name);
      auto run_yaml = is_for_text(plugin.name) ? text_run_yaml : small_run_yaml;
      if (plugin.name == "generate") run_yaml = writer_run_yaml;
      const std::string yaml =
          fmt::format("{}output_dir: {}\n{}s: {}\n", run_yaml(batch_norm_and_dropout),
                      folder.path().string(), kind, plugin_yaml(plugin.name));
      check(load<RunHparams>(registry, {.text = yaml}).hparams);
    }
  }
}

/// Two runs may not share a folder.
inline TrainerOptions assemble_apart(RunHparams run) {
  static int runs = 0;
  run.output_dir /= std::to_string(++runs);
  return assemble(run);
}

inline void for_each_model(const std::function<void(const RunHparams&)>& check) {
  const std::string script =
      "path: " + std::filesystem::absolute("tests/models/scripts/dropout.pt").string();
  const std::string bert = fmt::format("model_config: {{{}}}", small_bert);
  const std::string pax =
      "{vocab_size: 20, model_dims: 8, num_heads: 2, num_layers: 1, dropout_prob: 0.1}";
  const auto tables = [](std::string_view name) {
    return fmt::format(
        "embeddings: {{tables: [{{name: '{}', num_embeddings: 5, embedding_dim: 4, "
        "optimizer: {{adam: {{lr: 0.1}}}}}}]}}, ",
        name);
  };
  const std::map<std::string_view, std::string> keys{
      {"dlrm", tables("*") + "dense_arch_layer_sizes: [4], over_arch_layer_sizes: [4, 1]"},
      {"masknet", tables("*") + "tasks: [name: click]"},
      {"twhin", tables("node") + "relations: [{name: link, lhs: node, rhs: node}], "
                                 "global_negatives: 2"},
      {"bert", bert},
      {"bert_classification", bert},
      {"gpt2", "model_config: {vocab_size: 20, n_embd: 8, n_head: 2, n_layer: 1}"},
      {"language_model", "lm: " + pax},
      {"sequence_model", "model: " + pax},
      {"deeplabv3", "backbone_arch: resnet18, dice_weight: 1"},
      {"torchscript", script},
      {"resnet", "model_name: resnet18"},
      {"resnet_cifar", "model_name: resnet_20"},
      {"vit_small_patch16", "depth: 1, dropout: 0.1"},
      {"sequential",
       "layers: [conv2d: {out_channels: 4, kernel_size: 3}, "
       "batch_norm, dropout, flatten, linear]"}};
  const auto images = [](std::string_view more) {
    return fmt::format(
        "synthetic: {{total_dataset_size: 8, data_shape: [3, 32, 32], num_classes: 3{}}}", more);
  };
  const auto text = [](std::string_view dataset, std::string_view more) {
    return fmt::format("{}: {{{}, {}}}", dataset, synthetic_text, more);
  };
  const std::map<std::string_view, std::string> data{
      {"dlrm", "criteo: {use_synthetic: true, limit: 8}"},
      {"masknet", "criteo: {use_synthetic: true, limit: 8}"},
      {"twhin", "parquet_edges: {use_synthetic: true, limit: 8}"},
      {"deeplabv3", images(", label_shape: [32, 32]")},
      {"bert", text("lm", "split: train, use_masked_lm: true")},
      {"bert_classification", text("glue", "split: train, task: rte")},
      {"gpt2", text("lm", "split: train")},
      {"language_model", text("lm", "split: train")},
      {"sequence_model", text("parallel_text", "")}};
  const Registry registry = builtin_registry();
  REQUIRE(!registry.plugins("model").empty());
  for (const PluginInfo& model : registry.plugins("model")) {
    CAPTURE(model.name);
    const std::string yaml = fmt::format(
        "model: {{{}: {{{}}}}}\n"
        "train_dataset: {{{}}}\n"
        // BatchNorm over two values gives gradients that would overflow a deep model.
        "grad_clip_norm: 1\nmax_duration: 7ba\ntrain_batch_size: 2\nrun_name: sweep\n",
        model.name, keys.contains(model.name) ? keys.at(model.name) : "",
        data.contains(model.name) ? data.at(model.name) : images(""));
    check(load<RunHparams>(registry, {.text = yaml}).hparams);
  }
}

}  // namespace composer::test
