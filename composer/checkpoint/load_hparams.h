#pragma once

#include <optional>
#include <string>
#include <vector>

#include <composer/base/export.h>

namespace composer {

class Schema;

/// Where a run starts from. A mixin of the Trainer's hparams.
struct COMPOSER_API LoadHparams {
  std::optional<std::string> load_path;
  bool load_weights_only = false;
  bool load_strict_model_weights = false;
  std::vector<std::string> load_ignore_keys;
  std::vector<std::string> load_exclude_algorithms;
  bool load_progress_bar = true;
  bool autoresume = false;

  void describe(Schema& s);
  bool operator==(const LoadHparams&) const = default;
};

}  // namespace composer
