#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace composer::detail {

/// Gives each batch its time before that has been measured. Batches that are still running count
/// at the recent pace, and later ones make up for the error.
class TimeLedger {
 public:
  /// Hears how long the oldest running batch has taken.
  void report(double seconds) {
    recent_.at(reports_++ % recent_.size()) = seconds;
    owed_ += seconds;
  }

  /// Whether the slow first batches are outnumbered. Until then, none may be left running.
  bool knows_pace() const { return reports_ >= recent_.size(); }

  /// The seconds of the newest batch, which is among the `running` ones unless there are none.
  double book(int64_t running) {
    auto sorted = recent_;
    const size_t count = std::min(reports_, sorted.size());
    std::sort(sorted.begin(), sorted.begin() + static_cast<std::ptrdiff_t>(count));
    const double ahead = static_cast<double>(running) * sorted.at(count / 2);
    // Time never stands still, even after too much has been booked.
    const double seconds = std::max(owed_ + ahead, sorted.front() / 2);
    owed_ -= seconds;
    return seconds;
  }

 private:
  std::array<double, 7> recent_{};
  size_t reports_ = 0;
  /// What has been measured, less what has been booked.
  double owed_ = 0;
};

}  // namespace composer::detail
