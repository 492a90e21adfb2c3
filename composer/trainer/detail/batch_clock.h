#pragma once

#include <deque>
#include <iterator>
#include <utility>

#include <composer/kernels/detail/device_instant.h>
#include <composer/trainer/detail/time_ledger.h>

namespace composer::detail {

/// Times batches as their device runs them. The host's clock would tell only how long it takes to
/// queue a GPU's work. It waits for the first few batches, and for no later one.
class BatchClock {
 public:
  /// The seconds of the batch whose work has been queued since `start`.
  double stop(DeviceInstant start, c10::Device device) {
    if (device.is_cpu()) return DeviceInstant(device).ms_since(start) / 1000;
    running_.push_back({std::move(start), DeviceInstant(device)});
    while (!running_.empty() && (!ledger_.knows_pace() || running_.front().end.has_passed())) {
      ledger_.report(running_.front().end.ms_since(running_.front().start) / 1000);
      running_.pop_front();
    }
    return ledger_.book(std::ssize(running_));
  }

 private:
  struct Interval {
    DeviceInstant start;
    DeviceInstant end;
  };

  std::deque<Interval> running_;
  TimeLedger ledger_;
};

}  // namespace composer::detail
