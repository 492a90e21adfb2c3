#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/byte_size.h>
#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/callbacks/comparison.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

/// Also the run's top-level `save_*` keys.
struct COMPOSER_API CheckpointSaverHparams {
  std::optional<std::string> folder;
  std::string filename = "ep{epoch}-ba{batch}";
  std::optional<std::string> latest_filename = "latest";
  Time save_interval = 1_ep;
  bool at_start = false;
  bool overwrite = false;
  bool weights_only = false;
  std::vector<std::string> ignore_keys;
  std::optional<ByteSize> snapshot_limit;

  int64_t num_checkpoints_to_keep = -1;
  std::optional<Time> keep_interval_duration;
  std::optional<std::string> best_metric;
  std::optional<Comparison> best_comp;

  std::optional<std::string> artifact_name;
  std::optional<std::string> latest_artifact_name;
  bool metrics = false;

  void describe(Schema& s) { describe_as(s, ""); }
  /// With `prefix` before each key but `save_interval`.
  void describe_as(Schema& s, std::string_view prefix);

  /// Whether a run can resume from its checkpoints.
  bool saves_everything() const { return !weights_only && ignore_keys.empty(); }
  /// The evaluator that `best_metric` names: `eval` for `Accuracy`, and `test` for `test/Accuracy`
  /// or `metrics/test/Accuracy`.
  std::string best_label() const;

  bool operator==(const CheckpointSaverHparams&) const = default;
};

/// Training pauses only to copy the state, which a thread then writes. If that fails, a later step
/// throws. `fit` returns when the last checkpoint is durable.
/// With embedding tables, training waits for the write unless `snapshot_limit` is set.
struct COMPOSER_API CheckpointSaver : Factory<CheckpointSaver, Callback, CheckpointSaverHparams> {
  static constexpr PluginInfo info{"checkpoint_saver", "Saves checkpoints, and prunes old ones"};
  static std::shared_ptr<Callback> build(const Hparams& hparams, const Callback::Context& context);
};

}  // namespace composer
