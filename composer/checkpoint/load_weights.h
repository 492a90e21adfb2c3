#pragma once

#include <optional>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/core/model.h>

namespace composer {

class Schema;

/// Where a run's first weights come from. A mixin of the run's hparams.
struct COMPOSER_API LoadHparams {
  std::optional<std::string> load_path;
  /// A safetensors file holds nothing but weights, so it loads alike with either value.
  bool load_weights_only = false;
  bool load_strict_model_weights = false;
  /// Shell patterns, each matched against `NAME` and `state/model/NAME`.
  std::vector<std::string> load_ignore_keys;
  bool load_progress_bar = true;

  void describe(Schema& s);
};

/// Copies the tensors of the safetensors file at `load_path`, if there is one, into the parameters
/// and buffers of the same names. A wrapper's `module.` prefix on the file's names is dropped.
///
/// Returns notices for the user: names that only one side has (an error if strict), and patterns
/// that match nothing. After an error the model is as it was.
COMPOSER_API std::vector<std::string> load_weights(Model& model, const LoadHparams& hparams);

}  // namespace composer
