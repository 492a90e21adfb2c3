#include <composer/cli/trial_table.h>

#include <string>
#include <utility>

#include <composer/callbacks/loggers/detail/terminal.h>
#include <composer/run/detail/tuning/summary.h>

namespace composer::cli {

TrialTable::TrialTable() : is_live_(detail::is_terminal(stderr)) {}

void TrialTable::show(const Trial& trial) {
  if (!std::exchange(has_heading_, true)) detail::put(stderr, detail::trial_table_heading() + "\n");
  std::string row = detail::trial_table_row(trial, "running");
  if (!trial.result) {
    // A row that wraps could not be erased.
    if (is_live_) detail::put(stderr, row.substr(0, detail::width_of(stderr) - 1));
    return;
  }
  if (trial.result->score() > best_score_) {
    best_score_ = trial.result->score();
    row += " *";
  }
  const TrialStatus status = trial.result->status;
  if (status == TrialStatus::failed || status == TrialStatus::invalid)
    row += "\n  " + trial.result->error;
  detail::put(stderr, std::string(is_live_ ? detail::erase_line : "") + row + "\n");
}

}  // namespace composer::cli
