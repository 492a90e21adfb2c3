#include <algorithm>
#include <ranges>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/hparams/detail/flatten.h>
#include <composer/hparams/load.h>
#include <composer/models/detail/hugging_face/twin.h>
#include <composer/models/hugging_face.h>
#include <composer/models/registry.h>

namespace composer {
namespace {

struct ModelKey {
  Choice<Model> model;

  void describe(Schema& s) { s.field("model", model, "The model").required(); }
};

/// The block `model` of a run's dump, whose other blocks may name plugins that are not loaded.
std::string model_block(std::string_view dump) {
  std::string block;
  bool is_inside = false;
  for (const auto range : std::views::split(dump, '\n')) {
    const std::string_view line(range.begin(), range.end());
    if (!line.starts_with(' ')) is_inside = line.starts_with("model:");
    if (is_inside) block.append(line).push_back('\n');
  }
  return block;
}

Choice<Model> model_of(const detail::Checkpoint& checkpoint, const detail::FlatHparams& hparams) {
  const auto is_twin = [](const auto& leaf) {
    return detail::matches_glob("model.*.use_pretrained", leaf.first);
  };
  if (std::ranges::none_of(hparams, is_twin)) {
    throw ConfigError(
        "{} is no checkpoint of a run whose hparams name gpt2, bert or bert_classification, so it "
        "gives no folder for transformers; write its weights as NAME.safetensors",
        checkpoint.location);
  }
  Registry registry;
  register_models(registry);
  return load<ModelKey>(registry, {.text = model_block(checkpoint.info->hparams)}).hparams.model;
}

void check_surgery(const detail::Checkpoint& checkpoint, const Model& model,
                   const NamedTensors& weights) {
  const auto& surgery = checkpoint.info->surgery;
  // Alibi alone changes what the weights compute, and none of their names.
  if (surgery.empty() ||
      (!surgery.contains("alibi") && dynamic_cast<const detail::Twin&>(model).fits(weights))) {
    return;
  }
  throw ConfigError(
      "{} was trained with {}, which transformers cannot run; write its weights as "
      "NAME.safetensors",
      checkpoint.location, fmt::join(std::views::keys(surgery), ", "));
}

std::optional<std::string> of_training_data(const detail::FlatHparams& hparams,
                                            std::string_view key) {
  const std::string pattern = fmt::format("train_dataset.*.{}", key);
  const auto found = std::ranges::find_if(hparams, [&](const auto& leaf) {
    return detail::matches_glob(pattern, leaf.first) && leaf.second != "null";
  });
  return found != hparams.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<int64_t> rows_of(const NamedTensors& weights, const std::string& pattern) {
  for (const auto& [name, tensor] : weights) {
    if (detail::matches_glob(pattern, name) && tensor.dim() == 2) return tensor.size(0);
  }
  return std::nullopt;
}

/// Gives the model again what the run's data had told it, without opening that data.
DataShape recall_data(const detail::FlatHparams& hparams, const NamedTensors& weights,
                      HuggingFaceOptions& options) {
  DataShape data;
  if (!options.tokenizer_name && of_training_data(hparams, "use_synthetic") != "true") {
    options.tokenizer_name = of_training_data(hparams, "tokenizer_name");
  }
  if (const auto labels = rows_of(weights, "classifier.weight")) {
    (*labels == 1 ? data.num_targets : data.num_classes) = labels;
  }
  auto config = nlohmann::json::parse(options.model_config.value_or(FreeMap{}).json);
  for (const char* embedding : {"*.wte.weight", "*.word_embeddings.weight"}) {
    if (const auto rows = rows_of(weights, embedding)) config["vocab_size"] = *rows;
  }
  options.model_config = FreeMap{config.dump()};
  return data;
}

}  // namespace

void export_pretrained(const std::string& checkpoint, const std::filesystem::path& folder) {
  const detail::Checkpoint saved = detail::read_checkpoint(checkpoint, {.weights_only = true});
  const detail::FlatHparams hparams =
      saved.info ? detail::flatten_yaml(saved.info->hparams, saved.location)
                 : detail::FlatHparams{};
  Choice<Model> choice = model_of(saved, hparams);

  const NamedTensors weights = detail::tensors_under(detail::model_prefix, saved.tensors);
  HuggingFaceOptions& options = *choice.find<HuggingFaceOptions>();
  options.use_pretrained = false;
  const auto model = choice.build(recall_data(hparams, weights, options));
  check_surgery(saved, *model, weights);
  model->restore_state(weights);
  save_pretrained(*model, folder);
}

}  // namespace composer
