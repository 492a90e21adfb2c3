#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include <composer/base/detail/stopwatch.h>
#include <composer/base/export.h>
#include <composer/core/callback.h>
#include <composer/core/event.h>

namespace composer::detail {

using WallTime = std::chrono::system_clock::time_point;

struct DatedRecord : Record {
  WallTime date;
};

/// The epoch, from 1, of the batch after which a record has this time.
inline int64_t epoch_of(const Timestamp& time) {
  return time.batch_in_epoch > 0 ? time.epoch + 1 : time.epoch;
}

/// Holds a logger's records unread, so that a step does not wait for the device, and tells the
/// logger when to write them and where its log must begin.
class COMPOSER_API RecordBuffer {
 public:
  explicit RecordBuffer(int capacity) : capacity_(capacity) {}

  /// Whether training begins here, or has gone back in time. The log must then go on from the
  /// state's batch, and forget whatever it holds of later ones.
  bool begins(Event event, const State& state);

  /// Each returns whether the records should be written now: when there are `capacity` of them,
  /// once a second, and whenever no further step is coming.
  bool add(const Record& record);
  bool reach(const Boundary& boundary);

  std::vector<DatedRecord> take();

 private:
  int capacity_;
  std::vector<DatedRecord> records_;
  Stopwatch since_take_;
  std::optional<int64_t> latest_batch_;
  bool stepping_ = false;
};

}  // namespace composer::detail
