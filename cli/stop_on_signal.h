#pragma once

#include <composer/trainer/trainer.h>

namespace composer::cli {

/// While it lives, SIGINT, SIGTERM and SIGHUP pause the Trainer. A second one exits at once.
class StopOnSignal {
 public:
  explicit StopOnSignal(Trainer& trainer);
  ~StopOnSignal();
  StopOnSignal(const StopOnSignal&) = delete;
  StopOnSignal& operator=(const StopOnSignal&) = delete;

  /// 128 plus the signal that came, or 0.
  static int exit_status();
};

}  // namespace composer::cli
