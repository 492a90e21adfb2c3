#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include <composer/base/name_pattern.h>
#include <composer/callbacks/checkpoint_saver.h>
#include <composer/checkpoint/detail/save_folder.h>
#include <composer/checkpoint/detail/state_patterns.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer::detail {

class CheckpointWriter;
class SharedClock;
struct Portion;

/// Rank 0 keeps the folder, and writes all but the other ranks' shards and parts of tables.
class Saver : public Plugin<Saver, Callback, CheckpointSaverHparams>, public ResumeSource {
 public:
  static constexpr PluginInfo info = CheckpointSaver::info;
  Saver(const CheckpointSaverHparams& settings, const Context& context);
  ~Saver() override;

  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  void between_steps(State& state, const Boundary& boundary) override;
  void close(State& state) override;

  bool can_resume() const override { return hparams().saves_everything(); }
  std::optional<Checkpoint> read_newest(const NameFields& names, const CheckpointReader& read,
                                        const Notify& notify) override;
  void before_fit(State& state, const Stateful& run) override;

 private:
  SaveFolder& claim_folder(NameFields names);
  void check_room(const SaveFolder& folder, const State& state) const;
  void join_folder(State& state);
  /// Gives the other ranks what `join_folder` has found out on rank 0.
  void share_history(State& state);
  void make_writer(const State& state);
  void check_best_metric(const State& state) const;
  void note_scores(const State& state);
  /// Returns whether the present weights have the best score so far.
  bool update_best();
  bool is_due(const State& state);
  void save(const State& state, const Boundary& boundary);
  /// What this rank is to write.
  Portion select(const State& state, const Stateful& run);
  void follow_writer(const State& state, bool wait);

  std::filesystem::path default_folder_;
  Retention retention_;
  std::string location_;
  std::optional<SaveFolder> folder_;

  Timestamp last_boundary_;
  std::unique_ptr<SharedClock> since_save_;
  std::optional<int64_t> saved_batch_;
  /// Of the present weights.
  std::map<std::string, double> scores_;
  std::optional<double> best_score_;

  StatePatterns ignored_;
  bool first_step_ = true;
  /// How many ranks write shards.
  int degree_ = 1;
  /// Then all ranks write.
  bool tables_are_spread_ = false;
  /// Last, so that its thread is waited for before the folder goes.
  std::unique_ptr<CheckpointWriter> writer_;
};

}  // namespace composer::detail
