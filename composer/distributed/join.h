// How a process becomes one of a run's ranks. Give the group to `assemble` or to a Trainer.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include <c10/util/intrusive_ptr.h>

#include <composer/base/export.h>
#include <composer/base/placement.h>
#include <composer/core/process_group.h>

namespace c10d {
class Backend;
class ProcessGroup;
class Store;
}  // namespace c10d

namespace composer {

/// What is unset comes from the environment.
struct JoinOptions {
  std::optional<Placement> placement;
  /// Where rank 0 listens. Ranks that share one machine use loopback, whatever the address.
  std::optional<std::string> master_addr;
  std::optional<int> master_port;
  /// For all to join, and for each collective.
  std::chrono::duration<double> timeout = std::chrono::minutes(5);
};

/// The place that a launcher has given this process: ours, Composer's, torchrun or srun. If it has
/// not counted the machine's ranks, `local_world_size` is 0, and `join_ranks` finds that out.
COMPOSER_API std::optional<Placement> placement_from_environment();

/// Waits for all ranks, and connects them by Gloo. NCCL follows when a GPU is first used. A process
/// that is alone opens no socket. Throws ConfigError for settings that cannot work, and RankError
/// if the ranks do not meet in time.
COMPOSER_API std::shared_ptr<ProcessGroup> join_ranks(const JoinOptions& options = {});

/// An application's own group, which needs a backend for CPU tensors. Every rank must call this.
COMPOSER_API std::shared_ptr<ProcessGroup> adopt_ranks(
    const c10::intrusive_ptr<c10d::ProcessGroup>& group);

/// The same for a bare backend. Only `split` and NCCL need the store, which may be null otherwise.
COMPOSER_API std::shared_ptr<ProcessGroup> adopt_ranks(
    const c10::intrusive_ptr<c10d::Backend>& backend, const c10::intrusive_ptr<c10d::Store>& store);

}  // namespace composer
