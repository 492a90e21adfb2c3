// For callbacks that look at a run now and then.
#pragma once

#include <cstdint>
#include <string_view>

#include <composer/core/state.h>
#include <composer/hparams/schema.h>

namespace composer::detail {

inline void describe_batches_or_epochs(Schema& s, std::string_view key, Time& time,
                                       TimeUnit bare_unit, int least, std::string_view help) {
  s.field(key, time, help).bare_unit(bare_unit).at_least(least);
  s.check(time.unit == TimeUnit::batch || time.unit == TimeUnit::epoch, key,
          "must count batches or epochs; write it like 100ba or 1ep");
}

inline void describe_interval(Schema& s, Time& interval, std::string_view help) {
  describe_batches_or_epochs(s, "interval", interval, TimeUnit::batch, 1, help);
}

/// Whether the batch that starts at `now` is the first of an interval. It depends on the time
/// alone, so a resumed run picks the same batches.
inline bool opens_interval(Time interval, const Timestamp& now) {
  const auto length = static_cast<int64_t>(interval.value);
  if (interval.unit == TimeUnit::batch) return now.batch % length == 0;
  return now.batch_in_epoch == 0 && now.epoch % length == 0;
}

}  // namespace composer::detail
