#pragma once

#include <composer/tuner/trial.h>

namespace composer::cli {

/// Shows a search's trials on standard error as they finish. A terminal also shows the one that is
/// running.
class TrialTable {
 public:
  TrialTable();

  void show(const Trial& trial);

 private:
  bool is_live_;
  bool has_heading_ = false;
  double best_score_ = 0;
};

}  // namespace composer::cli
