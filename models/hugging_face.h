// What gpt2, bert and bert_classification share. See docs/transformers.md.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/core/model.h>
#include <composer/hparams/plugin.h>
#include <composer/models/initializers.h>

namespace composer {

/// A mixin of their hparams. Building with `pretrained_model_name` may download its files.
struct COMPOSER_API HuggingFaceOptions {
  std::optional<FreeMap> model_config;
  std::optional<std::string> pretrained_model_name;
  bool use_pretrained = false;
  std::optional<std::string> tokenizer_name;
  bool gradient_checkpointing = false;
  std::vector<Initializer> initializers;

  void describe(Schema& s);
};

/// Fills a new or empty folder, which `transformers` and `pretrained_model_name` then load. Throws
/// ConfigError for any other model, and for one with surgery that `transformers` cannot run.
COMPOSER_API void save_pretrained(const Model& model, const std::filesystem::path& folder);
/// The same, from the checkpoint of a run that was assembled from hparams.
COMPOSER_API void export_pretrained(const std::string& checkpoint,
                                    const std::filesystem::path& folder);

namespace detail {

/// What the user should know of the named model, such as which weights start afresh, in sentences.
COMPOSER_API std::vector<std::string> pretrained_notes(const Model& model);

}  // namespace detail
}  // namespace composer
