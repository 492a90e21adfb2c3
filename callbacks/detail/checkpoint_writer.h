#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include <composer/checkpoint/detail/portion.h>
#include <composer/checkpoint/detail/save_folder.h>
#include <composer/checkpoint/detail/snapshot.h>
#include <composer/core/process_group.h>

namespace composer::detail {

/// Writes one checkpoint at a time, in the background. Shards are written by the ranks that hold
/// them, and rank 0 commits them at a later call, since only the training thread may communicate.
///
/// `start`, `poll` and `finish` are collectives, which throw on all ranks if one has failed.
class CheckpointWriter {
 public:
  /// Only rank 0 has a folder, and it must outlive the writer. The first `degree` ranks write.
  CheckpointWriter(std::shared_ptr<ProcessGroup> group, SaveFolder* folder, int degree,
                   std::optional<int64_t> snapshot_limit);

  /// Takes the memory for a copy ahead of the first save.
  void prepare(const NamedTensors& live);
  /// The writer must be idle. With `wait`, or if a rank has no room for a copy, it also finishes.
  void start(CheckpointInfo info, Portion live, bool wait);
  /// Goes on with the save as far as it can without waiting. While idle, it does not communicate.
  void poll();
  void finish();
  /// Whether the folder is free for other use.
  bool idle() const { return stage_ == Stage::idle; }
  void release_memory();

  /// Waits for this rank's own work, without the others. Throws if a checkpoint is lost.
  void close();

 private:
  enum class Stage : uint8_t { idle, writing_shards, committing };

  bool work_is_done() const;
  void join_work();
  void advance();
  void collect_shards();

  std::shared_ptr<ProcessGroup> group_;
  SaveFolder* folder_;
  int degree_;
  std::optional<int64_t> snapshot_limit_;
  Snapshot snapshot_;

  /// The same on all ranks.
  Stage stage_ = Stage::idle;
  CheckpointInfo info_;
  Portion portion_;
  std::string draft_;
  std::string receipt_;
  /// Last, so that it is waited for before what it uses goes.
  std::future<void> work_;
};

}  // namespace composer::detail
