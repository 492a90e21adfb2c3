#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/export.h>
#include <composer/checkpoint/checkpoint.h>
#include <composer/checkpoint/retention.h>

namespace composer {

namespace detail {
class Shelf;
}

using Notify = std::function<void(std::string_view)>;

struct SaveFolderOptions {
  Retention retention;
  /// The names of the pointers at the newest and the best checkpoint, or empty.
  std::string latest = "latest";
  std::string best = "best";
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

  /// Of every run, oldest first.
  const std::vector<SavedCheckpoint>& saved() const { return saved_; }
  std::vector<SavedCheckpoint> saved_by(std::string_view run_id) const;

  /// The newest checkpoint that is whole, of the run that saved last. Damaged ones are reported
  /// and no longer counted. Throws DataError if there are only damaged ones.
  std::optional<Checkpoint> read_newest(const ReadOptions& options, const Notify& notify);

  /// Saves a checkpoint, settling its `sequence` and `permanent`, and then tidies. After an error,
  /// the folder holds all that it held.
  void add(const std::string& name, CheckpointInfo info, const NamedTensors& tensors);
  /// Sets the pointers, and only then removes the run's expired checkpoints.
  void tidy(std::string_view run_id);

 private:
  struct Unreadable {
    std::string name;
    std::string reason;
    /// False if it has no manifest, as when a save was cut off.
    bool committed;
  };

  void examine(const std::string& name);
  bool has_file(const std::string& name, std::string_view file) const;
  void check_replaceable(const std::string& name, std::string_view run_id) const;

  std::string location_;
  SaveFolderOptions options_;
  std::unique_ptr<detail::Shelf> shelf_;
  std::vector<SavedCheckpoint> saved_;
  std::vector<Unreadable> unreadable_;
  int64_t last_sequence_ = 0;
};

/// A callback that saves checkpoints, and so knows where `autoresume` finds them.
class COMPOSER_API ResumeSource {
 public:
  virtual ~ResumeSource() = default;

  /// False if what it saves is not enough to resume from.
  virtual bool can_resume() const = 0;
  virtual std::optional<Checkpoint> read_newest(const std::string& run_name,
                                                const ReadOptions& options,
                                                const Notify& notify) = 0;
};

}  // namespace composer
