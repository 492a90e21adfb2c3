#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/name_pattern.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/detail/retention.h>

namespace composer {
struct State;
}

namespace composer::detail {

class Shelf;

using Notify = std::function<void(std::string_view)>;
/// Takes a location, as `read_checkpoint` does.
using CheckpointReader = std::function<Checkpoint(const std::string&)>;

inline constexpr std::string_view best_pointer = "best";

struct SaveFolderOptions {
  Retention retention;
  /// The name of the pointer at the newest checkpoint, or empty.
  std::string latest = "latest";
  /// Whether another run's checkpoint may be replaced by one of the same name.
  bool overwrite = false;
};

/// The folder, at a path or URL, that a run saves to. However the process ends, every checkpoint
/// in it is whole. One thread may use it at a time.
class COMPOSER_API SaveFolder {
 public:
  /// Claims the folder and reads its manifests. Throws DataError if another run has it.
  SaveFolder(std::string location, SaveFolderOptions options);
  ~SaveFolder();

  /// Of every run, oldest first, without their hparams.
  const std::vector<CheckpointInfo>& saved() const { return saved_; }
  std::vector<CheckpointInfo> saved_by(std::string_view run_id) const;
  std::optional<std::string> first_damaged() const;

  /// The newest checkpoint that is whole, of the last run of that name. Damaged ones are reported,
  /// and `tidy` sets them aside. Throws DataError if the run had checkpoints, and none is left.
  std::optional<Checkpoint> read_newest(std::string_view run_name, const CheckpointReader& read,
                                        const Notify& notify);

  /// Saves a checkpoint, settling its `sequence` and `permanent`, and then tidies. After an error,
  /// the folder holds all that it held.
  void add(CheckpointInfo info, const NamedTensors& tensors);

  /// The steps of `add`, for a checkpoint that several ranks write. `begin` returns where its files
  /// go. One of the other two follows, when all of them are durable or one has failed.
  std::string begin(CheckpointInfo& info);
  void commit(const std::string& draft, const Manifest& manifest);
  void abandon(const std::string& name);

  /// Sets the pointers, and only then removes the run's expired checkpoints.
  void tidy(std::string_view run_id);

  /// What the user should know of the calls since the last time.
  std::vector<std::string> take_notices() { return std::exchange(notices_, {}); }

 private:
  struct Damaged {
    std::string name;
    std::string reason;
    /// It never was whole: the trace of a killed save in an object store.
    bool was_cut_off = false;
  };

  void examine(const std::string& name);
  void remember(CheckpointInfo info);
  bool has_file(const std::string& name, std::string_view file) const;
  bool has_weights(const std::string& name) const;
  void check_nothing_is_lost() const;
  void check_replaceable(const CheckpointInfo& info) const;
  void clean_up(const std::function<void()>& action);

  std::string location_;
  SaveFolderOptions options_;
  std::unique_ptr<Shelf> shelf_;
  std::vector<CheckpointInfo> saved_;
  std::vector<Damaged> damaged_;
  int64_t last_sequence_ = 0;
  bool resumed_ = false;
  std::vector<std::string> notices_;
};

/// A callback that saves checkpoints, and so knows where `autoresume` finds them.
class COMPOSER_API ResumeSource {
 public:
  virtual ~ResumeSource() = default;

  /// False if what it saves is not enough to resume from.
  virtual bool can_resume() const = 0;
  /// Only rank 0 calls it.
  virtual std::optional<Checkpoint> read_newest(const NameFields& names,
                                                const CheckpointReader& read,
                                                const Notify& notify) = 0;
  /// A chance to save the run as it starts, just before `fit_start`. Every rank calls it.
  virtual void before_fit(State& /*state*/, const Stateful& /*run*/) {}
};

}  // namespace composer::detail
