#pragma once

#include <filesystem>
#include <future>
#include <map>
#include <optional>
#include <string>

#include <composer/base/name_pattern.h>
#include <composer/base/stopwatch.h>
#include <composer/callbacks/checkpoint_saver_hparams.h>
#include <composer/checkpoint/save_folder.h>
#include <composer/checkpoint/snapshot.h>
#include <composer/checkpoint/state_patterns.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

/// Training pauses only to copy the state, which a thread then writes. If that fails, the next step
/// throws. `fit` returns when the last checkpoint is durable.
class COMPOSER_API CheckpointSaver
    : public Plugin<CheckpointSaver, Callback, CheckpointSaverHparams>,
      public ResumeSource {
 public:
  static constexpr PluginInfo info{"checkpoint_saver", "Saves checkpoints, and prunes old ones"};
  explicit CheckpointSaver(const CheckpointSaverHparams& settings = {},
                           const Context& context = {});

  void on(Event event, State& state) override;
  void between_steps(State& state, const Boundary& boundary) override;
  void close(State& state) override;

  bool can_resume() const override { return hparams().saves_everything(); }
  std::optional<Checkpoint> read_newest(const std::string& run_name, const ReadOptions& options,
                                        const Notify& notify) override;

 private:
  SaveFolder& claim_folder(NameFields names);
  void check_room(const SaveFolder& folder, const State& state) const;
  void join_folder(State& state);
  void check_best_metric(const State& state) const;
  void note_scores(const State& state);
  /// Returns whether the present weights have the best score so far.
  bool update_best();
  void prepare_snapshot(const Stateful& run);
  void save(const State& state, const Boundary& boundary);
  NamedTensors select(const Stateful& run);
  std::optional<int64_t> snapshot_limit() const;
  void finish_writing(const State& state);

  std::filesystem::path default_folder_;
  Retention retention_;
  std::string location_;
  std::optional<SaveFolder> folder_;

  Timestamp last_boundary_;
  Stopwatch since_save_;
  std::optional<int64_t> saved_batch_;
  /// Of the present weights.
  std::map<std::string, double> scores_;
  std::optional<double> best_score_;

  StatePatterns ignored_;
  bool first_step_ = true;
  Snapshot snapshot_;
  /// Last, so that it is waited for before the folder and the snapshot go.
  std::future<void> writing_;
};

}  // namespace composer
