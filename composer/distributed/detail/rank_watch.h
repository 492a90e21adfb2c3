#pragma once

#include <exception>
#include <functional>
#include <memory>

#include <composer/base/export.h>
#include <composer/core/process_group.h>
#include <composer/distributed/detail/launcher.h>

namespace composer::detail {

/// Finds the first cause of a run's failure and tells every rank, whatever that rank is doing.
///
/// Ranks agree on the cause through the store. A death shows as a closed connection, on which each
/// rank's successor waits. After a timeout, a roll call finds the ranks that are not waiting.
class COMPOSER_API RankWatch {
 public:
  /// Called at most once, from any thread. `speaks` is true for about one rank of each machine.
  using Handler = std::function<void(const RankFailure& cause, bool speaks)>;

  /// Every rank must make one, for the group that `join_ranks` gave it.
  RankWatch(const std::shared_ptr<ProcessGroup>& group, Handler handler);
  ~RankWatch();
  RankWatch(const RankWatch&) = delete;
  RankWatch& operator=(const RankWatch&) = delete;

  /// Tells the others of this rank's error, unless it only follows from theirs. Returns the first
  /// cause within a few seconds, once the handler has had it.
  RankFailure report(const std::exception& error, int status);

  /// Waits for all ranks, which may then leave.
  void finish();

 private:
  class Parts;
  std::shared_ptr<Parts> parts_;
};

}  // namespace composer::detail
