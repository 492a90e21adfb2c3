#pragma once

#include <composer/distributed/detail/launcher.h>
#include <composer/trainer/trainer.h>

namespace composer::cli {

/// While it lives, SIGINT, SIGTERM and SIGHUP ask the run to pause. A second one exits at once.
class StopOnSignal {
 public:
  /// For other work, which watches `exit_status`.
  StopOnSignal();
  explicit StopOnSignal(Trainer& trainer);
  /// For a launcher, which passes the signal on.
  explicit StopOnSignal(const detail::RankProcesses& ranks);
  ~StopOnSignal();
  StopOnSignal(const StopOnSignal&) = delete;
  StopOnSignal& operator=(const StopOnSignal&) = delete;

  /// 128 plus the signal that came, or 0.
  static int exit_status();
};

}  // namespace composer::cli
